// Package imports keeps the project's imports pointing one way.
package imports

import (
	"os/exec"
	"strings"
	"testing"
)

const (
	module       = "example.com/space/"
	internal     = module + "engine/internal/"
	mockCommands = module + "cli/tui/internal/commandtest"
)

func TestImportsPointOneWay(t *testing.T) {
	for _, rule := range []struct {
		packages string
		// direct checks only the packages' own imports, and not their transitive dependencies.
		direct bool
		// forbidden has prefixes of import paths. One that ends in $ matches only that package.
		forbidden []string
		// except is a mock for tests, which another rule keeps out of the programs.
		except string
	}{
		{packages: "engine", forbidden: []string{module}},
		{packages: "engine/...", forbidden: []string{module + "cli", module + "cluster", module + "e2e"}},
		{packages: "engine/client", forbidden: []string{module + "engine/internal/store", module + "engine/internal/worker/", "k8s.io/"}},
		{packages: "cli/...", direct: true, forbidden: []string{module + "engine/daemon", module + "engine/agent", "net/http"}, except: mockCommands},
		{packages: "cmd/space", forbidden: []string{module + "engine/daemon", module + "engine/agent", mockCommands}},
		{packages: "cmd/space-guest", forbidden: []string{"k8s.io/", "modernc.org/", "github.com/jackc/", "github.com/charmbracelet/", "net/http"}},
		{packages: "cmd/space-guest", forbidden: []string{module + "engine/internal/tree/compressed", "github.com/klauspost/", "github.com/ulikunitz/"}},
		{packages: "cmd/space", forbidden: []string{"github.com/prometheus/"}},
		{packages: "cmd/space-guest", forbidden: []string{"github.com/prometheus/"}},
		{packages: "engine/internal/worker/...", forbidden: []string{module + "engine/internal/store", "github.com/jackc/"}},
		// A worker has no database. It only writes a file in SQLite's format for guests, through nssdb.
		{packages: "engine/internal/worker/...", direct: true, forbidden: []string{"modernc.org/", "database/sql"}},
		{packages: "engine/internal/service/...", forbidden: []string{internal + "api$", internal + "e2b"}},
		{packages: "engine/internal/e2b/...", forbidden: []string{internal + "api$"}},
		{packages: "engine/internal/api", direct: true, forbidden: []string{internal + "vault", internal + "blob"}},
		{packages: "engine/internal/worker/sandbox/...", forbidden: []string{internal + "worker$"}},
		{packages: "cmd/...", forbidden: []string{internal + "workerapi/workertest", internal + "dataplane/workertest"}},
	} {
		field := ".Deps"
		if rule.direct {
			field = ".Imports"
		}
		format := `{{$p := .ImportPath}}{{range ` + field + `}}{{$p}} {{.}}{{"\n"}}{{end}}`
		output, err := exec.Command("go", "list", "-f", format, module+rule.packages).Output()
		if err != nil || len(output) == 0 {
			t.Fatalf("go list %s: %v", rule.packages, err)
		}
		for line := range strings.Lines(string(output)) {
			importer, imported, _ := strings.Cut(strings.TrimSpace(line), " ")
			for _, prefix := range rule.forbidden {
				if strings.HasPrefix(imported+"$", prefix) && importer != rule.except {
					t.Errorf("%s must not depend on %s", importer, imported)
				}
			}
		}
	}
}
