package store

import (
	"fmt"
	"testing"
	"time"

	"example.com/space/engine"
)

func TestTheAuditIsTrimmedByCountAndAge(t *testing.T) {
	s, ctx := open(t), t.Context()
	quiet, loud := engine.NewSandboxID(), engine.NewSandboxID()
	for i, sandbox := range []engine.SandboxID{quiet, loud, loud, loud, loud} {
		check(t, s.RecordSecretUse(ctx, DefaultOrg, engine.SecretAuditRecord{Sandbox: sandbox, Path: fmt.Sprint(i)}))
	}
	kept := func(trimmed error) (paths string) {
		check(t, trimmed)
		records, err := s.SecretAudit(ctx, DefaultOrg, AuditQuery{Limit: 10})
		check(t, err)
		for _, record := range records {
			paths += record.Path
		}
		return paths
	}
	equal(t, kept(s.Trim(ctx, time.Now())), "43210")
	equal(t, kept(s.trimAudit(ctx, "sandbox_id", 2)), "430")
	equal(t, kept(s.trimAudit(ctx, "org_id", 2)), "43")
	equal(t, kept(s.Trim(ctx, time.Now().Add(AuditRetention+time.Minute))), "")
}

func TestRacingReadersAgreeOnAPlaceholder(t *testing.T) {
	s, sandbox := open(t), newSandbox("box")
	sandbox.Settings.Secrets = []string{"KEY", "KEY"}
	_, err := s.CreateSandbox(t.Context(), engine.NewOperationID(), sandbox)
	check(t, err)
	seen := make([]string, 8)
	equal(t, tally(race(len(seen), func(i int) error {
		bindings, err := s.Bindings(t.Context(), sandbox.ID)
		seen[i] = fmt.Sprint(len(bindings), bindings)
		return err
	}))[""], len(seen))
	for _, bindings := range seen {
		equal(t, bindings, "1"+seen[0][1:])
	}
}
