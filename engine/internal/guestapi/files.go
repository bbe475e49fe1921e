package guestapi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"example.com/space/engine"
)

// Stat describes a file, or with follow what a link leads to.
func (c *Client) Stat(ctx context.Context, target FileTarget, follow bool) (engine.FileInfo, error) {
	return ask(ctx, c, Request{Op: OpStat, File: target, Follow: follow}, (*call).fileInfo)
}

// MakeDir makes a folder and its parents. One that exists is no error.
func (c *Client) MakeDir(ctx context.Context, target FileTarget) (engine.FileInfo, error) {
	return ask(ctx, c, Request{Op: OpMakeDir, File: target}, (*call).fileInfo)
}

// Remove removes a file, a link or an empty folder, or with recursive any folder.
func (c *Client) Remove(ctx context.Context, target FileTarget, recursive bool) error {
	return c.do(ctx, Request{Op: OpRemove, File: target, Recursive: recursive})
}

// Move renames a file or folder to the path to, whose parents it makes.
func (c *Client) Move(ctx context.Context, target FileTarget, to string) error {
	return c.do(ctx, Request{Op: OpMove, File: target, To: to})
}

// List returns a folder's entries after afterName, by name. A limit outside 1 to MaxListEntries means MaxListEntries.
func (c *Client) List(ctx context.Context, target FileTarget, afterName string, limit int) ([]engine.FileInfo, error) {
	if limit <= 0 || limit > MaxListEntries {
		limit = MaxListEntries
	}
	call, err := c.open(ctx, Request{Op: OpList, File: target, AfterName: afterName, Limit: limit})
	if err != nil {
		return nil, err
	}
	defer call.Close()
	entries := []engine.FileInfo{}
	for {
		frame, err := call.receive()
		if err != nil {
			return nil, err
		}
		if frame.Type == FrameDone {
			return entries, nil
		}
		entry, err := call.fileInfo(frame)
		if err != nil {
			return nil, err
		}
		plain := entry.Name != "." && entry.Name != ".." && !strings.ContainsAny(entry.Name, "/\x00")
		if len(entries) == limit || entry.Name <= afterName || !plain {
			return nil, call.broken(fmt.Errorf("entry %.80q has no place in the list", entry.Name))
		}
		entries, afterName = append(entries, entry), entry.Name
	}
}

// ReadFile returns a regular file's bytes. A transfer that is cut off ends with an error, never with io.EOF.
func (c *Client) ReadFile(ctx context.Context, target FileTarget) (io.ReadCloser, error) {
	return c.download(ctx, Request{Op: OpReadFile, File: target})
}

// ReadArchive returns a tar whose entries are rooted at the target's base name, or with a path that ends in "/." its contents.
func (c *Client) ReadArchive(ctx context.Context, target FileTarget) (io.ReadCloser, error) {
	return c.download(ctx, Request{Op: OpReadArchive, File: target})
}

// CopyOut is ReadArchive with all that a copy keeps. An engine.CopyReport follows the archive, unless the agent is too old.
func (c *Client) CopyOut(ctx context.Context, target FileTarget) (io.ReadCloser, error) {
	return c.download(ctx, Request{Op: OpReadArchive, File: target, Preserve: true})
}

// WriteFile makes a file and its parents, or replaces it once all of content has arrived.
// Mode 0 keeps the mode of the old file, or else is 0644.
func (c *Client) WriteFile(ctx context.Context, target FileTarget, mode uint32, content io.Reader) (engine.FileInfo, error) {
	return c.write(ctx, Request{Op: OpWriteFile, File: target, Mode: mode}, content)
}

// CreateFile is WriteFile, but fails with engine.CodeConflict if the path exists once all of content has arrived.
// The first release's agent ignores Request.Exclusive, and replaces the file.
func (c *Client) CreateFile(ctx context.Context, target FileTarget, mode uint32, content io.Reader) (engine.FileInfo, error) {
	return c.write(ctx, Request{Op: OpWriteFile, File: target, Mode: mode, Exclusive: true}, content)
}

func (c *Client) write(ctx context.Context, request Request, content io.Reader) (engine.FileInfo, error) {
	call, err := c.open(ctx, request)
	if err != nil {
		return engine.FileInfo{}, err
	}
	defer call.Close()
	frame, err := call.upload(content, FrameFileInfo)
	if err != nil {
		return engine.FileInfo{}, err
	}
	return call.fileInfo(frame)
}

// WriteArchive unpacks a tar into a folder, which it makes if it is missing. Each file is replaced whole or not at all.
func (c *Client) WriteArchive(ctx context.Context, target FileTarget, archive io.Reader) error {
	return c.feed(ctx, Request{Op: OpWriteArchive, File: target}, archive)
}

// CopyIn is WriteArchive with all that a copy keeps. The report is nil if the agent is too old for that, and has kept less.
func (c *Client) CopyIn(ctx context.Context, target FileTarget, archive io.Reader) (*engine.CopyReport, error) {
	return feedFor[engine.CopyReport](ctx, c, Request{Op: OpWriteArchive, File: target, Preserve: true}, archive)
}

func (c *Client) feed(ctx context.Context, request Request, content io.Reader) error {
	_, err := feedFor[struct{}](ctx, c, request, content)
	return err
}

// feedFor sends content, and returns what the FrameDone that answers it holds, or nil if that is empty.
func feedFor[Reply any](ctx context.Context, c *Client, request Request, content io.Reader) (*Reply, error) {
	call, err := c.open(ctx, request)
	if err != nil {
		return nil, err
	}
	defer call.Close()
	frame, err := call.upload(content, FrameDone)
	if err != nil || len(frame.Payload) == 0 {
		return nil, err
	}
	reply := new(Reply)
	if err := frame.Decode(reply); err != nil {
		return nil, call.broken(err)
	}
	return reply, nil
}

func (c *call) fileInfo(frame Frame) (engine.FileInfo, error) {
	var info engine.FileInfo
	if err := c.decode(frame, FrameFileInfo, &info); err != nil {
		return engine.FileInfo{}, err
	}
	if !vetFile(&info) {
		return engine.FileInfo{}, c.broken(errImpossibleFile)
	}
	return info, nil
}

func (c *Client) download(ctx context.Context, request Request) (io.ReadCloser, error) {
	call, err := c.open(ctx, request)
	if err != nil {
		return nil, err
	}
	return call.stream()
}

// stream waits for the first frame, so that a file that cannot be opened is an error of the call itself.
func (c *call) stream() (io.ReadCloser, error) {
	stream := NewStreamReader(c.receiveData)
	if err := stream.fill(); err != nil && !errors.Is(err, io.EOF) {
		_ = c.Close()
		return nil, err
	}
	return struct {
		*StreamReader
		io.Closer
	}{stream, c}, nil
}

// upload reads the reply while it sends, so that a refusal ends a long transfer early.
func (c *call) upload(content io.Reader, answer FrameType) (Frame, error) {
	var (
		reply             Frame
		replyErr, sendErr error
	)
	replied := make(chan struct{})
	go func() {
		defer close(replied)
		if reply, replyErr = c.expect(answer); replyErr != nil {
			_ = c.Close()
		}
	}()
	err := SendStream(func(frame []byte) error {
		_, sendErr = c.conn.Write(frame)
		return sendErr
	}, content)
	if err != nil && sendErr == nil {
		_ = c.Close()
		<-replied
		return Frame{}, fmt.Errorf("read what is to be written: %w", err)
	}
	<-replied
	if replyErr == nil && sendErr != nil {
		return Frame{}, c.cut(sendErr)
	}
	return reply, replyErr
}

// Sync returns once all that was written to the filesystem of a folder is on its drive.
func (c *Client) Sync(ctx context.Context, folder FileTarget) error {
	return c.do(ctx, Request{Op: OpSync, File: folder})
}
