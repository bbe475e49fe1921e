//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	h "example.com/space/e2e/internal/harness"
)

// runExample runs the bash block of a page of the manual, as a user with space on their PATH would.
func runExample(t *testing.T, page string) h.Result {
	t.Helper()
	asUser := space.Command()
	bin := filepath.Dir(asUser.Path)
	text, err := os.ReadFile(filepath.Join(h.Checkout(t), "docs", page))
	h.Check(t, err)
	_, script, found := strings.Cut(string(text), "```bash\n")
	if !found {
		t.Fatalf("%s has no bash block", page)
	}
	script, _, _ = strings.Cut(script, "```")
	cmd := exec.Command("bash", "-c", script)
	cmd.Env = append(asUser.Env, "PATH="+bin+":"+os.Getenv("PATH"))
	return h.Start(t, cmd).Wait()
}

func TestTemplatesExampleRuns(t *testing.T) {
	long(t)
	h.Contains(t, runExample(t, "templates.md").OK(), "Hello from space\n\"exit_code\":3\nHello from space")
}
