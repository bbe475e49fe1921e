package api

import (
	"cmp"
	"context"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/service"
)

// The parameters that routes share are exported because huma reads only exported embedded fields.

const sandboxPath = "/v1/sandboxes/{sandbox_id}"

// SandboxParam names a sandbox in the path.
type SandboxParam struct {
	SandboxID engine.SandboxID `path:"sandbox_id"`
}

// PageParams selects a page of a list.
type PageParams struct {
	Limit  int    `query:"limit" minimum:"1" doc:"The page size (default 100). More than 1000 is taken as 1000."`
	Cursor string `query:"cursor" doc:"The next_cursor of the previous page."`
}

func (p PageParams) page() service.Page { return service.Page(p) }

// RefParams selects a page of the objects that a name or an id refers to.
type RefParams struct {
	PageParams
	Ref string `query:"ref" doc:"A name, an id, a short id, or the prefix and at least 8 digits of an id."`
}

// paged is the handler of a list that has no other parameters.
func paged[T any](list func(context.Context, service.Caller, service.Page) (T, error)) func(*call, *PageParams) (T, error) {
	return func(c *call, in *PageParams) (T, error) { return list(c, c.Caller, in.page()) }
}

// plain is the handler of a route that has no parameters.
func plain[T any](read func(context.Context, service.Caller) (T, error)) func(*call, *struct{}) (T, error) {
	return func(c *call, _ *struct{}) (T, error) { return read(c, c.Caller) }
}

// ofSandbox is the handler of a route whose only parameter is a sandbox.
func ofSandbox[T any](read func(context.Context, service.Caller, engine.SandboxID) (T, error)) func(*call, *SandboxParam) (T, error) {
	return func(c *call, in *SandboxParam) (T, error) { return read(c, c.Caller, in.SandboxID) }
}

// orZero reads a body that may be absent.
func orZero[T any](body *T) T { return *cmp.Or(body, new(T)) }

// KeyParam makes a mutation safe to repeat.
type KeyParam struct {
	Key string `header:"Idempotency-Key" maxLength:"255" pattern:"^[ -~]*$" patternDescription:"printable ASCII" doc:"Replays the first result for 24 hours."`
}

func (p KeyParam) key(c *call) service.Key {
	return service.Key{Value: p.Key, Method: c.r.Method, Path: c.r.URL.Path}
}

type keyedInput[Body any] struct {
	KeyParam
	Body Body
}

// keyed is the handler of a mutation that has only a body and an idempotency key.
func keyed[Body, T any](
	mutate func(context.Context, service.Caller, Body, service.Key) (T, error),
) func(*call, *keyedInput[Body]) (T, error) {
	return func(c *call, in *keyedInput[Body]) (T, error) { return mutate(c, c.Caller, in.Body, in.key(c)) }
}

const (
	maxWait = time.Minute
	// briefWait is long enough for a warm create to finish within its request.
	briefWait = time.Second
)

// WaitParam bounds the wait for an operation.
type WaitParam struct {
	Wait string `query:"wait" doc:"How long to wait for the operation to finish, such as 30s. More than 60s is taken as 60s."`
	// limit is Wait as parseWait read it, before the handler was called.
	limit time.Duration
}

func (p *WaitParam) parseWait() error {
	wait, err := engine.ParseDuration(cmp.Or(p.Wait, "0s"))
	p.limit = min(time.Duration(wait), maxWait)
	return err
}

// OperationParams are those of every route that starts an operation.
type OperationParams struct {
	KeyParam
	WaitParam
}

func (p OperationParams) options(c *call) service.Options {
	if p.Wait == "" {
		p.limit = briefWait
	}
	return service.Options{Key: p.key(c), Wait: p.limit}
}

type acknowledgement = service.Acknowledgement
