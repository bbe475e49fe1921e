package guestapi

import (
	"context"
	"io"
	"time"

	"example.com/space/engine"
)

// Dial returns a new connection to an agent, made with Authenticated.
type Dial func(context.Context) (io.ReadWriteCloser, error)

// Client calls an agent, with one connection for each call. A call's context also bounds the stream that it returns.
//
// What the agent reports is an *engine.Error with a printable message. A failed connection or a
// malformed reply is engine.CodeServiceUnavailable.
type Client struct {
	dial Dial
	root string
}

// NewClient returns a Client. It opens no connection.
func NewClient(dial Dial) *Client { return &Client{dial: dial} }

// In returns a client whose file calls and processes have that folder of the guest as their root, with its accounts.
func (c *Client) In(root string) *Client { return &Client{dial: c.dial, root: root} }

// Ping returns once the agent answers.
func (c *Client) Ping(ctx context.Context) error { return c.do(ctx, Request{Op: OpPing}) }

// Freeze stops the user's processes and syncs the disks: it calls Hold with DisksSynced.
func (c *Client) Freeze(ctx context.Context) error { return c.Hold(ctx, DisksSynced) }

// Hold stops the user's processes and their timeouts, before a capture. It can be repeated. Activate or Thaw undoes it.
func (c *Client) Hold(ctx context.Context, disks Disks) error {
	return c.do(ctx, Request{Op: OpFreeze, Disks: disks})
}

// Thaw sets the wall clock, and undoes Hold with no change of identity.
func (c *Client) Thaw(ctx context.Context, now time.Time) error {
	return c.do(ctx, Request{Op: OpThaw, Time: now})
}

// SetClock sets the wall clock.
func (c *Client) SetClock(ctx context.Context, now time.Time) error {
	return c.do(ctx, Request{Op: OpSetClock, Time: now})
}

// MountVolumes mounts each further drive at its path, unless it is mounted. A new one belongs to the default user.
func (c *Client) MountVolumes(ctx context.Context, paths []string) error {
	return c.do(ctx, Request{Op: OpMountVolumes, Volumes: paths})
}

// StartSystemd starts the image's systemd, if it has one. It returns at once, and commands wait until that has booted.
func (c *Client) StartSystemd(ctx context.Context) error {
	return c.do(ctx, Request{Op: OpStartSystemd})
}

// Activate gives the machine its identity, then thaws the user's processes. It can be repeated,
// over a connection with the new token. That token may be the zero token.
func (c *Client) Activate(ctx context.Context, identity Identity) error {
	return c.do(ctx, Request{Op: OpActivate, Identity: identity})
}

// ReleaseDisk unmounts the root disk of a guest that has no processes, so that the next Activate mounts another.
func (c *Client) ReleaseDisk(ctx context.Context) error { return c.do(ctx, Request{Op: OpReleaseDisk}) }

// Reclaim makes the guest free most of the page cache that no process has mapped.
func (c *Client) Reclaim(ctx context.Context) error { return c.do(ctx, Request{Op: OpReclaim}) }

// ShutdownVolumes is Shutdown for a guest whose root disk is no longer wanted.
func (c *Client) ShutdownVolumes(ctx context.Context) error {
	return c.do(ctx, Request{Op: OpShutdown, Disks: DisksUntouched})
}

// Shutdown ends the user's processes and leaves the disk clean. The caller then ends the VMM.
func (c *Client) Shutdown(ctx context.Context) error { return c.do(ctx, Request{Op: OpShutdown}) }

// Signal signals a process's group. engine.SignalKill ends its whole session. An ended process is no error.
func (c *Client) Signal(ctx context.Context, id engine.ProcessID, signal engine.Signal) error {
	return c.do(ctx, Request{Op: OpSignal, Process: id, Signal: signal})
}

// Resize sets the size of a process's terminal. An ended process is no error.
func (c *Client) Resize(ctx context.Context, id engine.ProcessID, size engine.TerminalSize) error {
	return c.do(ctx, Request{Op: OpResize, Process: id, Size: size})
}

func (c *Client) do(ctx context.Context, request Request) error {
	call, err := c.open(ctx, request)
	if err != nil {
		return err
	}
	defer call.Close()
	return call.expectDone()
}
