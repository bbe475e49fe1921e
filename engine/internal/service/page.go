package service

import (
	"cmp"
	"context"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
)

// Page selects a page of a list. The zero value is the first page, at the default size.
type Page struct {
	Limit  int
	Cursor string
}

func (p Page) size() int {
	return min(cmp.Or(p.Limit, engine.DefaultPageSize), engine.MaxPageSize)
}

// parseCursor returns the zero value for the first page.
func parseCursor[T any](p Page, parse func(string) (T, error)) (position T, err error) {
	if p.Cursor == "" {
		return position, nil
	}
	if position, err = parse(p.Cursor); err != nil {
		return position, invalid("cursor %.80q is not one of this list's: pass next_cursor as it came", p.Cursor)
	}
	return position, nil
}

// pageOf cuts a page from items, which hold at least one more than the page if there are more.
func pageOf[T any](p Page, items []T, cursor func(T) string) engine.Page[T] {
	if len(items) <= p.size() {
		return engine.Page[T]{Data: append([]T{}, items...)}
	}
	return engine.Page[T]{Data: items[:p.size()], NextCursor: new(cursor(items[p.size()-1]))}
}

// All reads every page of a list.
func All[T any](ctx context.Context, caller Caller, list func(context.Context, Caller, Page) (engine.Page[T], error)) (all []T, err error) {
	for page := (Page{Limit: engine.MaxPageSize}); ; {
		found, err := list(ctx, caller, page)
		if all = append(all, found.Data...); err != nil || found.NextCursor == nil {
			return all, err
		}
		page.Cursor = *found.NextCursor
	}
}

// shown keeps of each stored object the part that the API shows.
func shown[Stored, T any](stored []Stored, part func(Stored) T) []T {
	items := make([]T, len(stored))
	for i := range stored {
		items[i] = part(stored[i])
	}
	return items
}

func publicSandbox(s store.Sandbox) engine.Sandbox    { return s.Sandbox }
func publicSnapshot(s store.Snapshot) engine.Snapshot { return s.Snapshot }
func publicVolume(v store.Volume) engine.Volume       { return v.Volume }
func publicBuild(b store.Build) engine.Build          { return b.Build }
