package client

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"

	"example.com/space/engine"
)

// OperationOption changes a request that starts an operation.
type OperationOption func(*request)

const noWait = "0s"

// NoWait returns as soon as the operation is recorded. Otherwise the engine waits a moment,
// so that a quick operation comes back finished.
func NoWait() OperationOption {
	return func(r *request) { r.query.Set("wait", noWait) }
}

// IdempotencyKey makes a repeat of the request, within 24 hours, return the first one's result.
// Without this option, each call gets a random key. With an empty key, a repeat is carried out again.
func IdempotencyKey(key string) OperationOption {
	return func(r *request) { r.header.Set("Idempotency-Key", key) }
}

// submit sends a request that starts operations. If its answer is lost, the engine may have accepted it all the same,
// so it is repeated under one key until the engine is back. If it was never sent, submit fails at once.
func submit[T any](ctx context.Context, c *Client, r request, options []OperationOption) (T, error) {
	IdempotencyKey(rand.Text())(&r)
	for _, option := range options {
		option(&r)
	}
	var sent atomic.Bool
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaders: func() { sent.Store(true) }})
	for away := (outage{patience: c.patience}); ; {
		answer, err := fetch[T](traced, c, r)
		if !sent.Load() || !errors.Is(err, ErrUnreachable) {
			return answer, err
		}
		if err := away.pause(ctx, err); err != nil {
			return answer, fmt.Errorf("%w. The request may have been accepted, and is then carried out when the engine is back", err)
		}
	}
}

func (c *Client) startOperation(ctx context.Context, r request, options []OperationOption) (engine.OperationRef, error) {
	return submit[engine.OperationRef](ctx, c, r, options)
}

func operationPath(id engine.OperationID) string {
	return "/v1/operations/" + url.PathEscape(string(id))
}

// Operation returns an operation as it is now.
func (c *Client) Operation(ctx context.Context, id engine.OperationID) (engine.Operation, error) {
	return fetch[engine.Operation](ctx, c, c.api(http.MethodGet, operationPath(id)))
}

// Wait waits for an operation to end, also across a restart of the engine. It returns the operation and its Err.
func (c *Client) Wait(ctx context.Context, ref engine.OperationRef) (engine.Operation, error) {
	var operation engine.Operation
	if ref.Operation != nil {
		operation = *ref.Operation
	}
	poll := c.api(http.MethodGet, operationPath(ref.OperationID)).with("wait", "30s")
	away := outage{patience: c.patience}
	for operation.State == "" || !operation.State.Done() {
		if latest, err := fetch[engine.Operation](ctx, c, poll); err == nil {
			operation = latest
			away.end()
		} else if err := away.pause(ctx, err); err != nil {
			return operation, err
		}
	}
	return operation, operation.Err()
}
