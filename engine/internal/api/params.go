package api

import (
	"cmp"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/fleet"
	"example.com/space/engine/internal/store"
)

// The parameters that routes share are exported because huma reads only exported embedded fields.

const sandboxPath = "/v1/sandboxes/{sandbox_id}"

// SandboxParam names a sandbox in the path.
type SandboxParam struct {
	SandboxID string `path:"sandbox_id"`
}

// sandbox returns the sandbox in the path, if it is the caller's.
func (s *Server) sandbox(c *call, in SandboxParam) (store.Sandbox, error) {
	id, err := engine.ParseSandboxID(in.SandboxID)
	if err != nil {
		return store.Sandbox{}, err
	}
	if c.admitted != nil && c.admitted.ID == id {
		return *c.admitted, nil
	}
	sandbox, err := s.Store.Sandbox(c, c.Org, id)
	if engine.CodeOf(err) != engine.CodeNotFound {
		return sandbox, err
	}
	// A create that fails deletes its sandbox, perhaps before its caller's next request.
	if gone, lookup := s.Store.AnySandbox(c, id); lookup == nil && gone.Org == c.Org && gone.Message != "" {
		err = gone.NotCreated()
	}
	return sandbox, err
}

// running returns the sandbox in the path and the way to it, once it runs.
func (s *Server) running(c *call, in SandboxParam) (engine.SandboxID, fleet.Route, error) {
	sandbox, err := s.sandbox(c, in)
	if err != nil {
		return "", fleet.Route{}, err
	}
	route, err := s.router.Route(c, sandbox.ID)
	return sandbox.ID, route, err
}

// located is like running, but takes a failed sandbox too.
func (s *Server) located(c *call, in SandboxParam) (engine.SandboxID, fleet.Route, error) {
	sandbox, err := s.sandbox(c, in)
	if err != nil {
		return "", fleet.Route{}, err
	}
	route, err := s.router.Locate(c, sandbox.ID)
	return sandbox.ID, route, err
}

// PageParams selects a page of a list.
type PageParams struct {
	Limit  int    `query:"limit" minimum:"1" doc:"100 by default. More than 1000 is taken as 1000."`
	Cursor string `query:"cursor" doc:"The next_cursor of the page before."`
}

func (p PageParams) size() int {
	return min(cmp.Or(p.Limit, engine.DefaultPageSize), engine.MaxPageSize)
}

// parseCursor returns the zero value for the first page.
func parseCursor[T any](p PageParams, parse func(string) (T, error)) (position T, err error) {
	if p.Cursor == "" {
		return position, nil
	}
	if position, err = parse(p.Cursor); err != nil {
		return position, invalid("cursor %.80q is not one of this list's: pass next_cursor as it came", p.Cursor)
	}
	return position, nil
}

// pageOf cuts a page from items, which hold at least one more than the page if there are more.
func pageOf[T any](p PageParams, items []T, cursor func(T) string) engine.Page[T] {
	if len(items) <= p.size() {
		return engine.Page[T]{Data: append([]T{}, items...)}
	}
	return engine.Page[T]{Data: items[:p.size()], NextCursor: new(cursor(items[p.size()-1]))}
}

const maxWait = time.Minute

// WaitParam bounds the wait for an operation.
type WaitParam struct {
	Wait string `query:"wait" doc:"How long to wait for the operation to finish, such as 30s. More than 60s is taken as 60s."`
}

func (p WaitParam) patience(otherwise time.Duration) (time.Duration, error) {
	if p.Wait == "" {
		return otherwise, nil
	}
	wait, err := engine.ParseDuration(p.Wait)
	return min(time.Duration(wait), maxWait), err
}

// acknowledgement answers a request that has nothing else to say.
type acknowledgement struct {
	OK bool `json:"ok"`
}
