package guestapi

import (
	"context"
	"errors"
	"io"
	"time"

	"example.com/space/engine"
)

// MaxAttributeBytes bounds the names and values of a file's extended attributes together. A description leaves out what is beyond it.
const MaxAttributeBytes = 16 << 10

// Attributes are a file's extended attributes in the namespace "user.", named without that prefix.
type Attributes map[string]string

// Bytes is what counts against MaxAttributeBytes.
func (a Attributes) Bytes() (total int) {
	for name, value := range a {
		total += len(name) + len(value)
	}
	return total
}

// FileDetails is the agent's full description of a file.
type FileDetails struct {
	engine.FileInfo
	AccessedAt time.Time  `json:"accessed_at"`
	ChangedAt  time.Time  `json:"changed_at"`
	Attributes Attributes `json:"attributes,omitempty"`
	// Resolved describes a link's final target, if that exists.
	Resolved *engine.FileInfo `json:"resolved,omitempty"`
}

// FileChange is what Change sets. What is nil stays as it is.
type FileChange struct {
	UID  *uint32 `json:"uid,omitempty"`
	GID  *uint32 `json:"gid,omitempty"`
	Mode *uint32 `json:"mode,omitempty"`
}

// Inspect describes a file in detail, or with follow a link's target.
func (c *Client) Inspect(ctx context.Context, target FileTarget, follow bool) (FileDetails, error) {
	return ask(ctx, c, Request{Op: OpInspect, File: target, Follow: follow}, (*call).fileDetails)
}

// Change sets the owner and mode of a file, or of what a link leads to.
func (c *Client) Change(ctx context.Context, target FileTarget, change FileChange) (FileDetails, error) {
	return ask(ctx, c, Request{Op: OpChange, File: target, Change: change}, (*call).fileDetails)
}

// Walk visits what a folder holds, down to depth levels: by name, and each folder before its contents. It follows no link below the target.
// The guest decides how many entries there are, so a visit that keeps them must bound them.
func (c *Client) Walk(ctx context.Context, target FileTarget, depth int, visit func(FileDetails) error) error {
	call, err := c.open(ctx, Request{Op: OpWalk, File: target, Depth: depth})
	if err != nil {
		return err
	}
	defer call.Close()
	for {
		frame, err := call.receive()
		if err != nil || frame.Type == FrameDone {
			return err
		}
		entry, err := call.fileDetails(frame)
		if err == nil {
			err = visit(entry)
		}
		if err != nil {
			return err
		}
	}
}

// PutFile writes a file as WriteFile does. The file has exactly these attributes from the moment that it appears.
func (c *Client) PutFile(
	ctx context.Context, target FileTarget, mode uint32, attributes Attributes, content io.Reader,
) (engine.FileInfo, error) {
	return c.write(ctx, Request{Op: OpPutFile, File: target, Mode: mode, Attributes: attributes}, content)
}

// ReadFrom returns a file's content from an offset. It also describes the file, as it was when it was opened.
func (c *Client) ReadFrom(ctx context.Context, target FileTarget, offset int64) (engine.FileInfo, io.ReadCloser, error) {
	call, err := c.open(ctx, Request{Op: OpReadFrom, File: target, Offset: offset})
	if err != nil {
		return engine.FileInfo{}, nil, err
	}
	var info engine.FileInfo
	frame, err := call.receive()
	if err == nil {
		info, err = call.fileInfo(frame)
	}
	if err != nil {
		_ = call.Close()
		return engine.FileInfo{}, nil, err
	}
	content, err := call.stream()
	return info, content, err
}

func (c *call) fileDetails(frame Frame) (FileDetails, error) {
	var details FileDetails
	if err := c.decode(frame, FrameFileInfo, &details); err != nil {
		return FileDetails{}, err
	}
	if !details.vet() {
		return FileDetails{}, c.broken(errImpossibleFile)
	}
	return details, nil
}

var errImpossibleFile = errors.New("impossible description of a file")

func (d *FileDetails) vet() bool {
	// JSON turns each byte that is not UTF-8 into three.
	return vetFile(&d.FileInfo) && (d.Resolved == nil || vetFile(d.Resolved)) && d.Attributes.Bytes() <= 3*MaxAttributeBytes
}

// vetFile reports whether a description is plausible, and replaces an unknown type with engine.FileOther.
func vetFile(info *engine.FileInfo) bool {
	const maxTextBytes = 16 << 10 // a path and a link's target, and then some
	if info.Type != engine.FileRegular && info.Type != engine.FileDirectory && info.Type != engine.FileSymlink {
		info.Type = engine.FileOther
	}
	text := len(info.Name) + len(info.Path) + len(info.LinkTarget) + len(info.Owner) + len(info.Group)
	return info.Size >= 0 && info.Mode <= 0o7777 && text <= maxTextBytes
}
