package guestapi

import (
	"bytes"
	"context"
	"errors"
	"io"

	"example.com/space/engine"
)

// The operations on many paths. Each is followed by a stream of the paths, which NULs separate, and which are relative to the target.
const (
	// Answered by a stream.
	OpScan   Op = "scan"
	OpGather Op = "gather"

	OpPrune Op = "prune"
)

// OpUpdate is followed by a stream of a tar. Its FrameDone holds an engine.FilesUpdated.
const OpUpdate Op = "update"

// MaxBatchBytes bounds the paths of one operation.
const MaxBatchBytes = 32 << 20

// Scan returns the records of engine.ScannedFile for the entries of the folders.
func (c *Client) Scan(ctx context.Context, target FileTarget, folders []byte) (io.ReadCloser, error) {
	return c.exchange(ctx, Request{Op: OpScan, File: target}, folders)
}

// Gather returns a tar of the files and links.
func (c *Client) Gather(ctx context.Context, target FileTarget, paths []byte) (io.ReadCloser, error) {
	return c.exchange(ctx, Request{Op: OpGather, File: target}, paths)
}

// Prune removes the files, links and empty folders.
func (c *Client) Prune(ctx context.Context, target FileTarget, paths []byte) error {
	return c.feed(ctx, Request{Op: OpPrune, File: target}, bytes.NewReader(paths))
}

// Update writes or removes a tar's files and links in order, until one is not what its engine.ExpectRecord says.
func (c *Client) Update(ctx context.Context, target FileTarget, archive io.Reader) (engine.FilesUpdated, error) {
	updated, err := feedFor[engine.FilesUpdated](ctx, c, Request{Op: OpUpdate, File: target}, archive)
	if err != nil {
		return engine.FilesUpdated{}, err
	} else if updated == nil {
		return engine.FilesUpdated{}, malformed(errors.New("an update has no result"))
	}
	return engine.FilesUpdated{Done: updated.Done, Conflict: Printable(updated.Conflict)}, nil
}

// exchange reads the reply while it sends, so that it notices an early refusal.
func (c *Client) exchange(ctx context.Context, request Request, paths []byte) (io.ReadCloser, error) {
	call, err := c.open(ctx, request)
	if err != nil {
		return nil, err
	}
	go func() {
		_ = SendStream(func(frame []byte) error { // the reader meets the same failure
			_, err := call.conn.Write(frame)
			return err
		}, bytes.NewReader(paths))
	}()
	return call.stream()
}
