package client

import (
	"context"
	"net/http"
	"strconv"
	"strings"

	"example.com/space/engine"
)

// collection is a list whose members can be looked up by a name, an id or a short id.
type collection[T any] struct {
	path, noun, listHint string
	id                   func(T) string
}

func (in collection[T]) find(ctx context.Context, c *Client, ref string) (none T, err error) {
	const maxShown = 5
	if ref == "" {
		return none, engine.Errorf(engine.CodeInvalidRequest, "the %s's name is empty: %s", in.noun, in.listHint)
	}
	r := c.api(http.MethodGet, in.path)
	r.query.Set("ref", ref)
	r.query.Set("limit", strconv.Itoa(maxShown))
	page, err := fetch[engine.Page[T]](ctx, c, r)
	switch {
	case err != nil:
		return none, err
	case len(page.Data) == 0:
		return none, engine.Errorf(engine.CodeNotFound, "there is no %s %.80q: %s", in.noun, ref, in.listHint)
	case len(page.Data) == 1:
		return page.Data[0], nil
	}
	var matches []string
	for _, member := range page.Data {
		matches = append(matches, in.id(member))
	}
	if page.NextCursor != nil {
		matches = append(matches, "and more")
	}
	return none, engine.Errorf(engine.CodeConflict, "%.80q is ambiguous, as it matches %s: give a name or the whole id",
		ref, strings.Join(matches, ", "))
}
