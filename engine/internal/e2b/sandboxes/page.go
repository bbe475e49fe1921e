package sandboxes

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"

	"example.com/space/engine/internal/e2b/edge"
)

const maxPageSize = 100

// paging is the part of a list that a query asks for.
// Ids rise with time, so a token is the last id that was sent, and holds when that one has gone.
type paging struct {
	size int
	// direction is 1 for the oldest first, and -1 for the newest.
	direction int
	// last is empty for the first page.
	last edge.ShortID
}

func parsePaging(query url.Values) (paging, error) {
	limit, err := number(query, "limit", maxPageSize)
	if err != nil || limit < 1 {
		return paging{}, invalid("limit %.40q is not a page size: ask for 1 to %d", query.Get("limit"), maxPageSize)
	}
	order := cmp.Or(query.Get("order"), "desc")
	direction, known := map[string]int{"asc": 1, "desc": -1}[order]
	if !known {
		return paging{}, invalid("order %.40q is unknown: use asc or desc", order)
	}
	asked := paging{size: int(min(limit, maxPageSize)), direction: direction}
	if token := query.Get("nextToken"); token != "" {
		last, valid := edge.Lengthen[string]("_", token)
		if !valid {
			return paging{}, invalid("nextToken %.80q is not from this engine: start the list again", token)
		}
		asked.last = edge.Shorten(last)
	}
	return asked, nil
}

// page returns the part of a list that the query asks for, and sets the header that leads to the next.
func page[T any](c *edge.Call, all []T, id func(T) edge.ShortID) ([]T, error) {
	asked, err := parsePaging(c.R.URL.Query())
	if err != nil {
		return nil, err
	}
	slices.SortFunc(all, func(a, b T) int { return asked.direction * cmp.Compare(id(a), id(b)) })
	if asked.last != "" {
		all = slices.DeleteFunc(all, func(item T) bool { return asked.direction*cmp.Compare(id(item), asked.last) <= 0 })
	}
	if len(all) > asked.size {
		all = all[:asked.size]
		c.W.Header().Set("X-Next-Token", string(id(all[asked.size-1])))
	}
	return append([]T{}, all...), nil
}

func number(query url.Values, name string, fallback int64) (int64, error) {
	text := query.Get(name)
	if text == "" {
		return fallback, nil
	}
	value, err := strconv.ParseInt(text, 10, 64)
	if err != nil || value < 0 {
		return 0, invalid("%s %.40q is not a whole number of zero or more", name, text)
	}
	return value, nil
}
