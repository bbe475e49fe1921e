package secrets

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"net/http"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"example.com/space/cli/tui/internal/commandtest"
	"example.com/space/cli/tui/internal/ui"
	"example.com/space/cli/tui/internal/ui/uitest"
	"example.com/space/engine"
)

const hostile = "界面\x1b[2J\x1b]0;title\a\u202e"

func init() { time.Local = time.UTC }

func newRig(t *testing.T, audit http.HandlerFunc) *uitest.Rig {
	secret := func(name string, scope engine.SecretScope, format string, rate engine.SecretRate) engine.Change {
		return engine.Change{Secret: &engine.Secret{
			Name: name, Scope: scope, Hosts: []engine.Destination{{Domain: "api.invalid"}, {WildcardDomain: "*.cdn.invalid"}},
			Header: "Authorization", Format: format, Rate: rate, UpdatedAt: uitest.Now.Add(-time.Hour),
		}}
	}
	rig := uitest.New(t, engine.Change{Sandbox: &engine.Sandbox{ID: "sbx_1", Name: new("dev")}},
		secret("API_KEY", engine.ScopeOrg, "Bearer {}", "60/m"), secret("API_KEY", engine.SandboxScope("sbx_1"), hostile+"{}", ""))
	mux := http.NewServeMux()
	mux.Handle("GET /v1/secrets:audit", audit)
	rig.Env.Client = commandtest.Serve(t, mux)
	rig.Show(New(rig.Env), ui.Target{})
	return rig
}

func TestUseIsShownForEachScope(t *testing.T) {
	record := func(id engine.SecretAuditID, ago time.Duration, path, refusal string) engine.SecretAuditRecord {
		return engine.SecretAuditRecord{
			ID: id, Time: uitest.Now.Add(-ago), Name: "API_KEY", Scope: engine.ScopeOrg, Sandbox: "sbx_1",
			Host: "api.invalid", Port: 443, Method: "GET", Path: path, Refusal: refusal,
			User: "ada", OtherUsers: []engine.UserName{"bob"},
		}
	}
	rig := newRig(t, func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(engine.Page[engine.SecretAuditRecord]{Data: []engine.SecretAuditRecord{
			record("use_3", time.Second, "/"+hostile, "over its rate: wait"), record("use_2", time.Minute, "/v1", ""), record("use_1", time.Hour, "/v1", ""),
		}})
	})
	rig.Golden("loading")
	rig.Await("1m ago")
	rig.Golden("used")
	rig.Press("j")
	rig.Golden("unused")
}

func TestAUsersSecretCountsNoOtherUsersOfItsName(t *testing.T) {
	use := func(user engine.UserName) engine.SecretAuditRecord {
		return engine.SecretAuditRecord{Name: "KEY", Scope: engine.ScopeUser, User: user}
	}
	read := auditCache{trails: map[string]trail{"KEY": {records: []engine.SecretAuditRecord{use("ada"), use("bob"), use("bob")}}}}
	if got := read.usageOf(engine.Secret{Name: "KEY", Scope: engine.ScopeUser, User: "ada"}).used; got != 1 {
		t.Errorf("got %d uses", got)
	}
}

func TestEmptyAndFailedStates(t *testing.T) {
	rig := uitest.New(t)
	rig.Show(New(rig.Env), ui.Target{})
	rig.Golden("empty")

	rig = newRig(t, func(w http.ResponseWriter, _ *http.Request) { commandtest.Refuse(w, "the store is away") })
	rig.Await("the store is away")
	rig.Golden("failed")
}

// audit is oldest first.
type audit []engine.SecretAuditRecord

func (a audit) SecretAudit(_ context.Context, name string, _ engine.SandboxID) iter.Seq2[engine.SecretAuditRecord, error] {
	return func(yield func(engine.SecretAuditRecord, error) bool) {
		for _, record := range slices.Backward(a) {
			if (name == "" || record.Name == name) && !yield(record, nil) {
				return
			}
		}
	}
}

func TestTheAuditCacheCountsEachUseOnce(t *testing.T) {
	names := []string{"A", "B", "C"}
	rapid.Check(t, func(t *rapid.T) {
		var records audit
		var read auditCache
		counts := map[string]int{}
		for range 3 {
			name := rapid.SampledFrom(names).Draw(t, "name")
			for range rapid.SampledFrom([]int{0, 1, 3, keptRecords, keptRecords + 1}).Draw(t, "uses") {
				records = append(records, engine.SecretAuditRecord{ID: engine.SecretAuditID(fmt.Sprintf("use_%05d", len(records))), Name: name})
				counts[name]++
			}
			listed := names[:rapid.IntRange(1, len(names)).Draw(t, "listed")]
			read, _ = read.refreshed(t.Context(), records, listed)
			for _, name := range listed {
				if got := read.usageOf(engine.Secret{Name: name}); got.used != min(counts[name], keptRecords) || got.cut != (counts[name] > keptRecords) {
					t.Fatalf("%d uses of %s count as %s", counts[name], name, got.count(got.used))
				}
			}
		}
	})
}
