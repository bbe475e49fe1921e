//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	h "example.com/space/e2e/internal/harness"
)

// slowly runs a command that may take longer than the harness waits: an emulated guest installs packages slowly.
func slowly(t *testing.T, args ...string) string {
	t.Helper()
	output, err := space.Command(args...).CombinedOutput()
	if err != nil {
		t.Fatalf("space %q: %v\n%s", args, err, output)
	}
	return string(output)
}

func needsMirrors(t *testing.T) {
	if os.Getenv("SPACE_E2E_PROJECTS") == "" {
		t.Skip("takes many minutes: run `make test-templates`")
	}
	packageMirrors(t, space.Create(t))
}

// standIn makes a template under the name of a registry's image, so that a project's Dockerfile builds unchanged with
// no registry in reach.
func standIn(t *testing.T, name, dir, steps string) {
	dockerfile := filepath.Join(t.TempDir(), "Dockerfile")
	h.Check(t, os.WriteFile(dockerfile, []byte("FROM base\nUSER root\nWORKDIR /\n"+steps), 0o644))
	slowly(t, "template", "build", dir, "-f", dockerfile, "-t", name)
}

func nodeStandIn(t *testing.T) {
	dir := t.TempDir()
	h.Run(t, "cp", hostProgram(t, "node"), filepath.Join(dir, "node")).OK()
	h.Run(t, "cp", "-r", filepath.Dir(filepath.Dir(hostProgram(t, "npm"))), filepath.Join(dir, "npm")).OK()
	standIn(t, "node:22-slim", dir, `COPY node /usr/local/bin/
COPY npm /usr/local/lib/node_modules/npm
RUN ln -s ../lib/node_modules/npm/bin/npm-cli.js /usr/local/bin/npm && useradd --create-home node
`)
}

func TestProjects(t *testing.T) {
	needsMirrors(t)
	standIn(t, "debian:trixie-slim", t.TempDir(), "")
	standIn(t, "python:3.13-slim", t.TempDir(), "")
	for name, says := range map[string]string{
		"python": "six 1.16.0 in /opt/venv", "node": "true in production as node", "compiled": "6 x 7 = 42",
		"nonroot": "app owns /app/data", "heredocs": "listen 8080 $host\n[0, 1, 4]\nHello, world!",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if name == "node" {
				nodeStandIn(t)
			}
			template := unique(name)
			slowly(t, "template", "build", filepath.Join(h.Checkout(t), "e2e", "testdata", "projects", name), "-t", template)
			space.Run(t, "run", template).Is(0, says+"\n", "")
		})
	}
}

func TestStockTemplatesAreBuiltOnFirstUse(t *testing.T) {
	needsMirrors(t)
	for name, script := range map[string]string{
		"python-data":         "python -c 'import matplotlib, numpy, pandas; print(\"sum\", pandas.Series(numpy.arange(10)).sum() - 3)'",
		"dev":                 `gh --version && npm --version && echo 'int main() { __builtin_printf("sum %d", 42); }' | cc -x c - && ./a.out`,
		"nodejs":              "npm --version && node -p '\"sum \" + 6 * 7'",
		"code-interpreter-v1": `curl -fsS localhost:49999/execute -d '{"code": "import pandas; print(\"sum\", pandas.Series([40, 2]).sum())"}'`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h.Contains(t, slowly(t, "run", name, "--", "sh", "-c", script), "sum 42")
			space.Must(t, "template", "inspect", name)
		})
	}
}
