package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"example.com/space/engine"
)

// PauseSandbox starts to pause a sandbox. Its memory stays on its worker, and does not survive a crash there.
func (c *Client) PauseSandbox(ctx context.Context, id engine.SandboxID, options ...OperationOption) (engine.OperationRef, error) {
	return c.startOperation(ctx, c.api(http.MethodPost, sandboxPath(id)+":pause"), options)
}

// SuspendSandbox starts to save a sandbox's memory and disk, and to free its VM.
func (c *Client) SuspendSandbox(ctx context.Context, id engine.SandboxID, options ...OperationOption) (engine.OperationRef, error) {
	return c.startOperation(ctx, c.api(http.MethodPost, sandboxPath(id)+":suspend"), options)
}

// WakeSandbox starts to undo a pause or a suspend. Using the sandbox also wakes it.
func (c *Client) WakeSandbox(ctx context.Context, id engine.SandboxID, options ...OperationOption) (engine.OperationRef, error) {
	return c.startOperation(ctx, c.api(http.MethodPost, sandboxPath(id)+":wake"), options)
}

// UpdateSandbox changes a sandbox's name, size, secrets, idle settings, deadline or annotations.
func (c *Client) UpdateSandbox(ctx context.Context, id engine.SandboxID, update engine.UpdateSandbox) (engine.Sandbox, error) {
	return fetch[engine.Sandbox](ctx, c, c.api(http.MethodPatch, sandboxPath(id)).withJSON(update))
}

// ForkSandbox copies a sandbox with its memory, and without [NoWait] waits for every child.
// If some fail, it returns their errors along with all the children, whose Operation says which were made.
func (c *Client) ForkSandbox(
	ctx context.Context, id engine.SandboxID, fork engine.Fork, options ...OperationOption,
) (engine.Forked, error) {
	r := c.api(http.MethodPost, sandboxPath(id)+":fork").withJSON(fork)
	forked, err := submit[engine.Forked](ctx, c, r, options)
	if err != nil || r.query.Get("wait") == noWait {
		return forked, err
	}
	var failures []error
	for i, child := range forked.Children {
		operation, err := c.Wait(ctx, child)
		if !operation.State.Done() {
			return forked, err
		}
		forked.Children[i].Operation = &operation
		if err != nil {
			failures = append(failures, fmt.Errorf("child %s: %w", child.SandboxID, err))
		}
	}
	return forked, errors.Join(failures...)
}
