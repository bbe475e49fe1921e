package store

import (
	"context"
	"fmt"

	"example.com/space/engine"
	"example.com/space/engine/internal/service/problem"
)

// NamedKind is a kind of object that users refer to by its name or its id.
type NamedKind struct {
	noun, idPrefix, table string
	// deletedAt is the column that is NULL while the object exists.
	deletedAt string
}

// The kinds of object that have names.
var (
	SandboxKind  = NamedKind{"sandbox", engine.SandboxIDPrefix, "sandboxes", "deleted_at"}
	SnapshotKind = NamedKind{"snapshot", engine.SnapshotIDPrefix, "snapshots", "hidden_at"}
	VolumeKind   = NamedKind{"volume", engine.VolumeIDPrefix, "volumes", "deleted_at"}
)

// shortIDColumn is spelled as in the index sandboxes_by_short_id.
const shortIDColumn = `substr(id, length(id) - 7)`

// matching adds the condition that ref selects by. The filter's first argument must be the organization.
//
// Text that could be either a name or an id without its prefix is a name if any object has it, or had it before a
// deletion that is still on record. So repeating a command on a deleted object never reaches another.
func (k NamedKind) matching(filter sandboxFilter, ref string) sandboxFilter {
	pattern, isID := engine.ParseIDPattern(k.idPrefix, ref)
	if !isID {
		return filter.and(`name = $%d`, storable(ref))
	}
	filter, ids := k.idsMatching(filter, pattern)
	if !pattern.Bare {
		filter.conditions += ` AND id IN (` + ids + `)`
		return filter
	}
	named := `SELECT id FROM ` + k.table + ` WHERE org_id = $1 AND name = $%[1]d AND ` + k.deletedAt
	return filter.and(`id IN (`+named+` IS NULL UNION ALL SELECT id FROM (`+ids+`) AS by_id
		WHERE NOT EXISTS (`+named+` IS NULL) AND NOT EXISTS (`+named+` IS NOT NULL))`, ref)
}

// idsMatching returns a query for the ids that match, and the filter with that query's arguments.
func (k NamedKind) idsMatching(filter sandboxFilter, pattern engine.IDPattern) (sandboxFilter, string) {
	filter, end := filter.withArg(pattern.End)
	existing := `SELECT id FROM ` + k.table + ` WHERE org_id = $1 AND ` + k.deletedAt + ` IS NULL AND `
	byEnd := existing + end + ` <> '' AND ` + shortIDColumn + ` = ` + end
	if pattern.Start == "" {
		return filter, byEnd
	}
	filter, first := filter.withArg(pattern.Start)
	filter, last := filter.withArg(pattern.Start + "z")
	return filter, byEnd + ` UNION ALL ` + existing + `id >= ` + first + ` AND id < ` + last
}

// CheckName refuses a new object's name if it is another's id or short id without the prefix: it would mean both.
func (s *Store) CheckName(ctx context.Context, org OrgID, kind NamedKind, name string) error {
	pattern, isID := engine.ParseIDPattern(kind.idPrefix, name)
	if !isID {
		return nil
	}
	filter, query := kind.idsMatching(sandboxFilter{args: []any{org}}, pattern)
	ids, err := list(ctx, s, scanOne[string], query, filter.args...)
	if err != nil || len(ids) == 0 {
		return err
	}
	return problem.NameIsAnID(name, kind.noun, ids[0])
}

// byRef lists the rows of a query, newest first. A ref that is not empty selects among them.
func byRef[T any](ctx context.Context, s *Store, scan func(scanner) (T, error), query string, filter sandboxFilter,
	kind NamedKind, ref string, limit int,
) ([]T, error) {
	if ref != "" {
		filter = kind.matching(filter, ref)
	}
	return list(ctx, s, scan, fmt.Sprintf(`%s%s ORDER BY id DESC LIMIT %d`, query, filter.conditions, limit), filter.args...)
}

// only returns the one object that ref means. find must list at least two, if there are several.
func only[T any](kind NamedKind, ref string, find func() ([]T, error)) (one T, err error) {
	if ref == "" {
		return one, problem.EmptyRef(kind.noun)
	}
	switch found, err := find(); {
	case err != nil:
		return one, err
	case len(found) == 0:
		return one, problem.NoSuch(kind.noun, ref)
	case len(found) == 1:
		return found[0], nil
	default:
		return one, problem.AmbiguousRef(ref, kind.noun)
	}
}
