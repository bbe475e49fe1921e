package secrets

import (
	"context"
	"iter"
	"slices"
	"strconv"
	"time"

	"example.com/space/engine"
)

// keptRecords is the most records of one name that are read and kept.
const keptRecords = engine.MaxPageSize - 1

// auditor is the part of the client that reads the audit.
type auditor interface {
	SecretAudit(ctx context.Context, name string, sandbox engine.SandboxID) iter.Seq2[engine.SecretAuditRecord, error]
}

// trail is the newest records of a name, newest first.
type trail struct {
	records []engine.SecretAuditRecord
	cut     bool // there are older ones
}

// with puts those of newer records that are of a name in front.
func (t trail) with(newer []engine.SecretAuditRecord, name string) trail {
	var records []engine.SecretAuditRecord
	for _, record := range newer {
		if record.Name == name {
			records = append(records, record)
		}
	}
	if len(records) == 0 {
		return t
	}
	kept := min(len(t.records), keptRecords-len(records))
	return trail{append(records, t.records[:kept]...), t.cut || kept < len(t.records)}
}

// auditCache is the part of the audit log that has been read. Each name has its own trail, so a busy secret does not hide a quiet one.
// It is never changed, only replaced.
type auditCache struct {
	trails map[string]trail
	newest engine.SecretAuditID
}

// refreshed reads what is new since l, and the past of the names that l lacks.
func (l auditCache) refreshed(ctx context.Context, api auditor, names []string) (auditCache, error) {
	fresh, err := readTrail(ctx, api, "", l.newest)
	if err != nil {
		return l, err
	}
	next := auditCache{trails: map[string]trail{}, newest: l.newest}
	if len(fresh.records) > 0 {
		next.newest = fresh.records[0].ID
	}
	for _, name := range names {
		past, known := l.trails[name]
		if !fresh.cut && (known || l.newest == "") {
			next.trails[name] = past.with(fresh.records, name)
			continue
		}
		if past, err = readTrail(ctx, api, name, ""); err != nil {
			return l, err
		}
		// What came meanwhile is left to the next refresh, which would count it again.
		past.records = slices.DeleteFunc(past.records, func(r engine.SecretAuditRecord) bool { return r.ID > next.newest })
		next.trails[name] = past
	}
	return next, nil
}

// readTrail relies on ids sorting by age.
func readTrail(ctx context.Context, api auditor, name string, after engine.SecretAuditID) (t trail, err error) {
	for record, err := range api.SecretAudit(ctx, name, "") {
		if err != nil || record.ID <= after {
			return t, err
		}
		if t.cut = len(t.records) == keptRecords; t.cut {
			break
		}
		t.records = append(t.records, record)
	}
	return t, nil
}

// usage is what the audit shows of one secret.
type usage struct {
	trail
	known         bool
	used, refused int
	last          time.Time
}

func (l auditCache) usageOf(secret engine.Secret) usage {
	all, known := l.trails[secret.Name]
	u := usage{trail: trail{cut: all.cut}, known: known}
	for _, record := range all.records {
		if record.Scope != secret.Scope || (secret.Scope == engine.ScopeUser && record.User != secret.User) {
			continue
		}
		u.records = append(u.records, record)
		if record.Refusal != "" {
			u.refused++
		} else if u.used++; u.used == 1 {
			u.last = record.Time
		}
	}
	return u
}

// count marks a number that the older records would raise.
func (u usage) count(n int) string {
	switch {
	case !u.known:
		return "?"
	case u.cut:
		return strconv.Itoa(n) + "+"
	}
	return strconv.Itoa(n)
}
