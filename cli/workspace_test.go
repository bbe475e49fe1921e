package cli

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/space/cli/internal/workspace"
	"example.com/space/engine"
)

// The host has no record of this workspace, so the check fails, which counts as a loss.
func TestWhatWouldLoseWorkAsksFirst(t *testing.T) {
	for line, question := range map[string]string{"rm dev": "Delete it anyway?", "rollback dev good": "Roll back anyway?"} {
		m := newMockEngine(t, nil)
		dev := inState(engine.StateRunning)
		dev.Annotations = engine.Annotations{"workspace": `{"id":"` + strings.Repeat("A", 26) + `"}`}
		m.locked(func() { m.ServeMux = http.NewServeMux() })
		m.Handle("GET /v1/sandboxes", page(dev))
		m.Handle("GET "+sandboxURL, reply(dev))
		m.Handle("/", reply(m.deletion))
		acted := func() bool {
			return strings.Contains(m.history(), "DELETE S") || strings.Contains(m.history(), "POST S:rollback")
		}
		if got := m.run(line); !got.matches(result{1, "", question}) || !strings.Contains(got.stderr, "dev may have work") || acted() {
			t.Errorf("%s: got %+v after %s", line, got, m.history())
		}
		if got := m.run(line + " --yes"); !got.matches(result{0, "dev\n", ""}) || !acted() {
			t.Errorf("%s --yes: got %+v after %s", line, got, m.history())
		}
	}
}

// The server deletes its sandboxes unasked, so it must have none with a workspace.
func TestTheMCPServerTakesNoWorkspace(t *testing.T) {
	if got := newMockEngine(t, nil).run("mcp --workspace ."); !got.matches(result{2, "", "unknown flag"}) {
		t.Errorf("got %+v", got)
	}
}

func TestUninstallDeletesTheBaselinesOfItsHomeAlone(t *testing.T) {
	home, state := t.TempDir(), t.TempDir()
	registry := filepath.Join(state, "space", "workspaces")
	for _, of := range []string{home, t.TempDir()} {
		scratch := t.TempDir()
		upload, err := workspace.Registry{Dir: scratch, Home: of}.Pack(t.Context(), t.TempDir())
		check(t, err)
		check(t, os.CopyFS(registry, os.DirFS(scratch))) // closing an undelivered upload deletes its record
		upload.Close()
	}
	cmd := newMockEngine(t, nil).space("uninstall", "--yes")
	cmd.Env = append(cmd.Env, "SPACE_HOME="+home, "SPACE_CACHE="+t.TempDir(), "XDG_STATE_HOME="+state)
	got := resultOf(cmd)
	if left, err := os.ReadDir(registry); got.code != 0 || len(left) != 1 {
		t.Errorf("%d records are left, after %+v: %v", len(left), got, err)
	}
}
