package store

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"testing"

	"github.com/pressly/goose/v3"

	"example.com/space/engine"
)

func TestRecordsFromBeforeUsersWereKeptGetThem(t *testing.T) {
	path := filepath.Join(t.TempDir(), "space.db")
	db, err := sqlitePool(path, 1)
	check(t, err)
	files, err := fs.Sub(migrations, "migrations")
	check(t, err)
	provider, err := goose.NewProvider(goose.DialectSQLite3, db, files, goose.WithDisableGlobalRegistry(true))
	check(t, err)
	_, err = provider.UpTo(t.Context(), 10)
	check(t, err)
	_, err = db.Exec(`
		INSERT INTO users VALUES ('org_default', 'ada');
		INSERT INTO sandboxes (id, org_id, created_by, state, message, template, template_digest, vcpu, memory_mib, disk_mib,
			metadata, vmm, worker_id, generation, created_at, updated_at, settings)
		VALUES ('sbx_kept', 'org_default', 'ada', 'running', '', '', '', 1, 1, 1, '{}', '', '', 1, 1, 1, '{}');
		CREATE TEMP TABLE sources AS SELECT 'sbx_kept' AS id UNION SELECT 'sbx_gone';
		INSERT INTO snapshots (id, org_id, state, fleeting, sandbox_id, template, template_digest, vcpu, memory_mib, disk_mib,
			vmm, settings, idle_timeout_ns, idle_action, placeholders, worker_id, created_at)
		SELECT id, 'org_default', 'ready', FALSE, id, '', '', 1, 1, 1, '', '{}', 0, '', '{}', '', 1 FROM sources;
		INSERT INTO secret_audit SELECT id, 'org_default', id, 'KEY', 'user', '', 0, '', '', '', 1 FROM sources`)
	check(t, err)
	check(t, db.Close())

	s, err := OpenSQLite(t.Context(), path)
	check(t, err)
	defer s.Close()
	records, err := s.SecretAudit(t.Context(), DefaultOrg, AuditQuery{Limit: 9})
	check(t, err)
	equal(t, fmt.Sprintf("%q %q", records[0].User, records[1].User), `"ada" ""`)
	users, err := list(t.Context(), s, scanOne[string], `SELECT snapshot_id || ':' || user_name FROM snapshot_users ORDER BY 1`)
	check(t, err)
	equal(t, fmt.Sprint(users), "[sbx_gone:ada sbx_gone:default sbx_kept:ada]")
}

func TestAUserIsNeverAdmittedToASandboxThatGetsTheSecret(t *testing.T) {
	s := open(t)
	for i := range 10 {
		box, name := newSandbox(""), fmt.Sprint("KEY", i)
		box.CreatedBy, box.Settings.Secrets = "ada", []string{name}
		_, err := s.CreateSandbox(t.Context(), engine.NewOperationID(), box)
		check(t, err)
		_, err = s.Bindings(t.Context(), box.ID)
		check(t, err)
		stored, err := s.Sandbox(t.Context(), DefaultOrg, box.ID)
		check(t, err)
		codes := tally(race(2, func(racer int) error {
			if racer == i%2 {
				return s.AdmitUser(t.Context(), stored, "bob")
			}
			ref := SecretRef{Org: DefaultOrg, Name: name, Scope: engine.ScopeUser, User: "ada"}
			_, err := s.SetSecret(t.Context(), ref, func(*Secret) error { return nil })
			return err
		}))
		_, given, err := s.BoundSecret(t.Context(), box.ID, name)
		check(t, err)
		equal(t, codes[""]+codes[engine.CodeForbidden], 2)
		equal(t, given, codes[engine.CodeForbidden] == 1)
	}
}
