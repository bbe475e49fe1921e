package guestapi

import "context"

// OpSync is answered by FrameDone.
const OpSync Op = "sync"

// Sync returns once all that was written to the filesystem of a folder is on its drive.
func (c *Client) Sync(ctx context.Context, folder FileTarget) error {
	return c.do(ctx, Request{Op: OpSync, File: folder})
}
