package store

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"example.com/space/engine"
)

// The bounds of the audit. A sandbox has its own, so that a flood from one displaces its own records first.
const (
	AuditRetention  = 30 * 24 * time.Hour
	auditPerSandbox = 10_000
	auditPerOrg     = 250_000
)

// RecordSecretUse adds a record to the audit, and gives it its id and time.
// A build takes the place of a sandbox, and so has the same bound.
func (s *Store) RecordSecretUse(ctx context.Context, org OrgID, r engine.SecretAuditRecord) error {
	text := func(text string) string { return storable(fmt.Sprintf("%.512s", text)) }
	return s.write(ctx, s.relaxed, func(t *transaction) error {
		return t.exec(`
			INSERT INTO secret_audit (id, org_id, sandbox_id, name, scope, host, port, method, path, refusal, created_at,
				user_name, other_users)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)`,
			engine.NewSecretAuditID(), org, cmp.Or(string(r.Build), string(r.Sandbox)), text(r.Name), r.Scope, text(r.Host), r.Port,
			text(r.Method), text(r.Path), text(r.Refusal), t.now,
			r.User, asJSON(&r.OtherUsers))
	})
}

// AuditQuery selects records. Zero fields other than Limit select all.
type AuditQuery struct {
	Name    string
	Sandbox engine.SandboxID
	Before  engine.SecretAuditID
	Limit   int
}

// SecretAudit lists the organization's records, newest first.
func (s *Store) SecretAudit(ctx context.Context, org OrgID, query AuditQuery) ([]engine.SecretAuditRecord, error) {
	scan := func(row scanner) (r engine.SecretAuditRecord, err error) {
		var created micros
		err = row.Scan(&r.ID, &r.Sandbox, &r.Name, &r.Scope, &r.Host, &r.Port, &r.Method, &r.Path, &r.Refusal, &created,
			&r.User, asJSON(&r.OtherUsers))
		r.Time = created.time()
		if strings.HasPrefix(string(r.Sandbox), engine.BuildIDPrefix) {
			r.Build, r.Sandbox = engine.BuildID(r.Sandbox), ""
		}
		return r, err
	}
	return list(ctx, s, scan, `
		SELECT id, sandbox_id, name, scope, host, port, method, path, refusal, created_at, user_name, other_users FROM secret_audit
		WHERE org_id = $1 AND $2 IN ('', name) AND $3 IN ('', sandbox_id) AND ($4 = '' OR id < $4) ORDER BY id DESC LIMIT $5`,
		org, query.Name, query.Sandbox, query.Before, query.Limit)
}

// trimAudit keeps the newest records of each value of column. Ids sort by age.
func (s *Store) trimAudit(ctx context.Context, column string, keep int) error {
	owners, err := list(ctx, s, scanOne[string], `SELECT `+column+` FROM secret_audit GROUP BY `+column+` HAVING COUNT(*) > $1`, keep)
	if err != nil {
		return err
	}
	for _, owner := range owners {
		var oldest engine.SecretAuditID
		if err := s.row(ctx, `SELECT id FROM secret_audit WHERE `+column+` = $1 ORDER BY id DESC LIMIT 1 OFFSET $2`, owner,
			keep-1).Scan(&oldest); err != nil {
			return err
		}
		err := s.drain(ctx, `DELETE FROM secret_audit WHERE id IN (SELECT id FROM secret_audit WHERE `+column+` = $1 AND id < $2 LIMIT 1000)`, owner, oldest)
		if err != nil {
			return err
		}
	}
	return nil
}
