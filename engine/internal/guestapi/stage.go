package guestapi

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"

	"example.com/space/engine/internal/tree"
)

// StageRoot is where a build VM's agent mounts the image that is being built, separately from its own root.
const StageRoot = "/forge/stage"

// Drive numbers a machine's further drives: 0 is /dev/vdc.
type Drive int

// Device is the drive's name in the guest's /dev.
func (d Drive) Device() string { return "vd" + string('c'+rune(d)) }

// StageDrive holds the stage.
const StageDrive Drive = 0

// StageRequest is the arguments of the operations on a stage.
type StageRequest struct {
	Drive    Drive     `json:"drive,omitempty"`
	Copy     tree.Copy `json:"copy,omitzero"`
	Path     string    `json:"path,omitempty"`
	Owner    string    `json:"owner,omitempty"`
	Mount    Mount     `json:"mount,omitzero"`
	Insecure bool      `json:"insecure,omitempty"`
}

// MountKind is what a Mount shows.
type MountKind string

// The kinds of Mount.
const (
	MountCache MountKind = "cache"
	MountDrive MountKind = "drive"
	MountFiles MountKind = "files"
	MountTmpfs MountKind = "tmpfs"
	// MountMemory is one file that is kept in memory, and never reaches a disk.
	MountMemory MountKind = "memory"
)

// MountedFiles is the Dest of the Copy of a mount of files.
const MountedFiles = "/content"

// Mount is a mount that lasts for one step. Only writes to a cache are kept afterwards.
type Mount struct {
	Kind     MountKind `json:"kind"`
	Target   string    `json:"target"`
	ReadOnly bool      `json:"read_only,omitempty"`
	// Drive holds Source, or the caches. Caches without one last as long as the VM.
	Drive  Drive  `json:"drive,omitempty"`
	Source string `json:"source,omitempty"`
	// Cache names a cache. If Seed is set, a new one starts as a copy of Source on that drive.
	Cache string `json:"cache,omitempty"`
	Seed  Drive  `json:"seed,omitempty"`
	// Copy is what the files were packed by.
	Copy tree.Copy `json:"copy,omitzero"`
	// UID, GID and Mode are for a new cache's folder, or the top of the files. Mode 0 keeps the default.
	UID       int    `json:"uid,omitempty"`
	GID       int    `json:"gid,omitempty"`
	Mode      uint32 `json:"mode,omitempty"`
	SizeBytes int64  `json:"size_bytes,omitempty"`
}

// Shortages is what a step ran out of.
type Shortages struct {
	Memory bool `json:"memory,omitempty"`
	Disk   bool `json:"disk,omitempty"`
	Cache  bool `json:"cache,omitempty"`
}

// Extent is a range of a drive's bytes. It travels as two big-endian numbers.
type Extent struct {
	Start, Length int64
}

// OpenStage mounts StageDrive at StageRoot, and grows its filesystem to fill it. It can be repeated.
func (c *Client) OpenStage(ctx context.Context) error { return c.do(ctx, Request{Op: OpOpenStage}) }

// ApplyLayer does tree.ApplyLayer to the stage.
func (c *Client) ApplyLayer(ctx context.Context, layer io.Reader) error {
	return c.feed(ctx, Request{Op: OpApplyLayer}, layer)
}

// PlaceFiles does tree.Place to the stage.
func (c *Client) PlaceFiles(ctx context.Context, what tree.Copy, packed io.Reader) error {
	return c.feed(ctx, Request{Op: OpPlaceFiles, Stage: StageRequest{Copy: what}}, packed)
}

// CopyFromDrive copies from another image to the stage.
func (c *Client) CopyFromDrive(ctx context.Context, from Drive, what tree.Copy) error {
	return c.do(ctx, Request{Op: OpCopyFromDrive, Stage: StageRequest{Drive: from, Copy: what}})
}

// MakeWorkdir does tree.MakeDir to the stage.
func (c *Client) MakeWorkdir(ctx context.Context, path, owner string) error {
	return c.do(ctx, Request{Op: OpMakeWorkdir, Stage: StageRequest{Path: path, Owner: owner}})
}

// BeginStep does MakeWorkdir, and gives the stage what programs expect of a running system. An insecure step gets the
// VM's devices too. EndStep follows, even if it fails.
func (c *Client) BeginStep(ctx context.Context, workdir, owner string, insecure bool) error {
	return c.do(ctx, Request{Op: OpBeginStep, Stage: StageRequest{Path: workdir, Owner: owner, Insecure: insecure}})
}

// Mount adds a mount to the step. The stream is what tree.Pack wrote for MountFiles, and the content for MountMemory.
func (c *Client) Mount(ctx context.Context, mount Mount, packed io.Reader) error {
	return c.feed(ctx, Request{Op: OpMount, Stage: StageRequest{Mount: mount}}, packed)
}

// MaxAgentMessageBytes limits a request to an SSH agent, and its reply.
const MaxAgentMessageBytes = 64 << 10

// ForwardAgent mounts a socket at the target, and passes its clients' requests to an SSH agent until ctx ends.
func (c *Client) ForwardAgent(ctx context.Context, socket Mount, ask func(context.Context, []byte) ([]byte, error)) error {
	call, err := c.openAccepted(ctx, Request{Op: OpForwardAgent, Stage: StageRequest{Mount: socket}})
	if err != nil {
		return err
	}
	go func() {
		defer call.Close() // which the socket's clients see as the agent's failure
		for {
			request, err := call.expect(FrameData)
			if err != nil || len(request.Payload) > MaxAgentMessageBytes {
				return
			}
			reply, err := ask(ctx, bytes.Clone(request.Payload))
			if err != nil || call.send(Encode(FrameData, reply)) != nil {
				return
			}
		}
	}()
	return nil
}

// EndStep kills every process, and takes away the step's mounts and the mount points that it had to make.
func (c *Client) EndStep(ctx context.Context) (Shortages, error) {
	return ask(ctx, c, Request{Op: OpEndStep}, func(call *call, frame Frame) (shortages Shortages, err error) {
		if err := call.decode(frame, FrameShortages, &shortages); err != nil {
			return Shortages{}, err
		}
		return shortages, nil
	})
}

// FreezeDrive makes a mounted drive's image clean, and keeps it so until the next of the calls in this file. It calls
// free for each range that the filesystem does not use. The ranges are in order and within size, so a guest cannot make
// them endless.
func (c *Client) FreezeDrive(ctx context.Context, drive Drive, size int64, free func(Extent) error) error {
	const smallestBlock = 1024
	stream, err := c.download(ctx, Request{Op: OpFreezeDrive, Stage: StageRequest{Drive: drive}})
	if err != nil {
		return err
	}
	defer stream.Close()
	for end := int64(0); ; {
		var extent Extent
		if err := binary.Read(stream, binary.BigEndian, &extent); errors.Is(err, io.EOF) {
			return nil
		} else if errors.Is(err, io.ErrUnexpectedEOF) {
			return malformed(errors.New("half a range of free blocks"))
		} else if err != nil {
			return err
		}
		if extent.Start < end || extent.Length < smallestBlock || extent.Length > size-extent.Start {
			return malformed(errors.New("impossible range of free blocks"))
		}
		if err := free(extent); err != nil {
			return err
		}
		end = extent.Start + extent.Length
	}
}

// ExportStage returns what tree.Export writes of the stage.
func (c *Client) ExportStage(ctx context.Context) (io.ReadCloser, error) {
	return c.download(ctx, Request{Op: OpExportStage})
}
