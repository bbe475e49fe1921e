package store

import (
	"context"
	"fmt"
	"strings"

	"example.com/space/engine"
)

// byRef lists the rows of a query, newest first. With a ref, that is the one of that name, or else those whose id starts so.
func byRef[T any](ctx context.Context, s *Store, scan func(scanner) (T, error), query string, filter sandboxFilter, ref, idPrefix string, limit int) ([]T, error) {
	find := func(filter sandboxFilter) ([]T, error) {
		return list(ctx, s, scan, fmt.Sprintf(`%s%s ORDER BY id DESC LIMIT %d`, query, filter.conditions, limit), filter.args...)
	}
	if ref == "" {
		return find(filter)
	}
	named, err := find(filter.and(`name = $%d`, storable(ref)))
	digits := strings.TrimPrefix(strings.ToLower(ref), idPrefix)
	if err != nil || len(named) > 0 || !idStart.MatchString(digits) {
		return named, err
	}
	return find(filter.and(`id >= $%d`, idPrefix+digits).and(`id < $%d`, idPrefix+digits+"z"))
}

// only picks what a ref means from what byRef found.
func only[T any](found []T, noun, ref string) (one T, err error) {
	switch len(found) {
	case 0:
		return one, noSuch(noun, ref)
	case 1:
		return found[0], nil
	default:
		return one, engine.Errorf(engine.CodeInvalidRequest, "%.80q matches several %ss: give more digits", ref, noun)
	}
}

func noSuch[Ref ~string](noun string, ref Ref) error {
	return engine.Errorf(engine.CodeNotFound, "%s %.80s does not exist: see `space %s ls`", noun, ref, noun)
}
