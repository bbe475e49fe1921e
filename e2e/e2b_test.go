//go:build e2e

package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/e2e/internal/mocknet"
)

// TestE2B runs the tests in testdata/e2b through E2B's SDKs and CLI. On the engine that the suite shares, it runs only
// the quickstart and the example.
func TestE2B(t *testing.T) {
	sdks := os.Getenv("SPACE_E2E_SDKS")
	if sdks == "" {
		t.Skip("needs E2B's SDKs and a network with no route out: run `make test-e2b`")
	}
	noNames, localNames := mocknet.ResolveNothing(t), mocknet.ResolveLocalhost(t)
	t.Cleanup(func() {
		h.Equal(t, "names looked up where none is needed", noNames.Questions(), nil)
		foreign := slices.DeleteFunc(localNames.Questions(), func(name string) bool { return strings.HasSuffix(name, ".localhost") })
		h.Equal(t, "names of other hosts that were looked up", strings.Join(foreign, " "), "")
	})
	e := space
	var internet *mocknet.Internet
	if e == nil {
		e = suite.OwnEngine(t, "e2b")
		internet = mocknet.Start(t)
		t.Setenv("SSL_CERT_FILE", internet.CAFile)
		e.Up(t)
	} else {
		e.KeepE2BOnBase(t)
	}
	plain := newE2BUser(t, e, sdks, noNames)
	t.Run("quickstart", func(t *testing.T) {
		plain.pytest(t, "test_quickstart.py", "old", "new")
		plain.node(t, "quickstart.test.js")
	})
	t.Run("example", plain.example)
	if e == space {
		return
	}

	withTLS := newE2BUser(t, e, sdks, localNames, "--tls")
	t.Run("interpreter", func(t *testing.T) {
		var log bytes.Buffer
		build := plain.command(t, filepath.Join(sdks, "interpreter"), "build", e.Command().Path)
		build.Stdout, build.Stderr = &log, &log
		h.Check(t, build.Start()) // now, since it is the longest step
		t.Parallel()
		if err := build.Wait(); err != nil {
			t.Fatalf("build the template: %v\n%s", err, &log)
		}
		plain.pytest(t, "test_interpreter.py", "new")
		plain.node(t, "interpreter.test.js")
	})
	t.Run("rules", func(t *testing.T) {
		if h.InKind() {
			e.Cluster(t).ResolveAt(mocknet.Resolver)
		}
		site, arrived := internet.Site("rules"), filepath.Join(t.TempDir(), "arrived")
		site.HandleFunc("/headers", func(w http.ResponseWriter, r *http.Request) {
			headers, _ := json.Marshal(r.Header)
			_ = os.WriteFile(arrived, headers, 0o600) // the test reads it
			_, _ = w.Write(headers)
		})
		plain.with("SITE="+site.Name, "ARRIVED="+arrived).pytest(t, "rules", "new")
	})
	t.Run("frameworks", func(t *testing.T) {
		for _, file := range []string{"test_inspect.py", "test_langchain.py", "test_openapi.py"} {
			t.Run(file, func(t *testing.T) {
				t.Parallel()
				plain.pytest(t, "frameworks/"+file, "frameworks")
			})
		}
	})
	for _, file := range plain.otherFiles(t, "python/test_*.py", "js/*.test.js") {
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			switch {
			case strings.HasSuffix(file, ".py"):
				withTLS.pytest(t, file, "old", "new")
			case file == "ports.test.js":
				withTLS.node(t, file)
			default:
				plain.node(t, file)
			}
		})
	}
}

// e2bUser is a shell that has run `eval "$(space env)"`.
type e2bUser struct {
	sdks, tests string
	env         []string
	resolver    *mocknet.LoopbackResolver
}

var localEndpoint = regexp.MustCompile(`^(https?://)?(127\.0\.0\.1|([a-z0-9-]+\.)*localhost)(:\d+)?/?$`)

func newE2BUser(t *testing.T, e *h.Engine, sdks string, resolver *mocknet.LoopbackResolver, envFlags ...string) *e2bUser {
	t.Helper()
	u := &e2bUser{sdks: sdks, tests: t.TempDir(), resolver: resolver}
	// Node looks for packages beside the files that import them.
	h.Check(t, os.CopyFS(u.tests, os.DirFS(filepath.Join(h.Checkout(t), "e2e/testdata/e2b"))))
	h.Check(t, os.CopyFS(filepath.Join(u.tests, "examples"), os.DirFS(examplePath(t, ""))))
	h.Check(t, os.Symlink(filepath.Join(sdks, "js/node_modules"), filepath.Join(u.tests, "node_modules")))

	cli := e.Command()
	shell := exec.Command("sh", append([]string{"-ec", `eval "$(space env "$@")"; env -0`, "sh"}, envFlags...)...)
	shell.Env = append(slices.DeleteFunc(cli.Env, func(variable string) bool { return strings.HasPrefix(variable, "E2B_") }),
		"PATH="+filepath.Dir(cli.Path)+":"+filepath.Join(sdks, "runtime/bin")+":"+os.Getenv("PATH"), "PYTHONDONTWRITEBYTECODE=1")
	if testing.Short() {
		shell.Env = append(shell.Env, "SPACE_E2E_SHORT=1")
	}
	u.env = strings.Split(strings.TrimSuffix(h.Start(t, shell).Wait().OK(), "\x00"), "\x00")

	for _, name := range []string{"E2B_API_URL", "E2B_SANDBOX_URL", "E2B_VOLUME_API_URL", "E2B_DOMAIN"} {
		if !slices.ContainsFunc(u.env, func(variable string) bool {
			value, found := strings.CutPrefix(variable, name+"=")
			return found && localEndpoint.MatchString(value)
		}) {
			t.Fatalf("`space env` gives no local %s, so an SDK would turn to E2B's servers", name)
		}
	}
	return u
}

// with returns the user with further variables.
func (u *e2bUser) with(variables ...string) *e2bUser {
	other := *u
	other.env = slices.Concat(u.env, variables)
	return &other
}

// otherFiles lists the test files but those of the quickstart and the interpreter.
func (u *e2bUser) otherFiles(t *testing.T, patterns ...string) (names []string) {
	t.Helper()
	for _, pattern := range patterns {
		paths, err := filepath.Glob(filepath.Join(u.tests, pattern))
		h.Check(t, err)
		for _, path := range paths {
			if name := filepath.Base(path); !strings.Contains(name, "quickstart") && !strings.Contains(name, "interpreter") {
				names = append(names, name)
			}
		}
	}
	return names
}

func (u *e2bUser) command(t *testing.T, args ...string) *exec.Cmd {
	cmd := u.resolver.Command(t, args...)
	cmd.Env, cmd.WaitDelay = u.env, h.Patience
	return cmd
}

// pytest runs a file on each of the Python SDKs in turn.
func (u *e2bUser) pytest(t *testing.T, file string, sdks ...string) {
	const nothingToRun = 5
	for _, sdk := range sdks {
		t.Run("python-"+sdk, func(t *testing.T) {
			out, err := u.command(t, filepath.Join(u.sdks, sdk, "bin/python"), "-m", "pytest", "-q", "-rfEs", "--tb=short", "--color=no",
				filepath.Join(u.tests, "python", file)).CombinedOutput()
			t.Logf("%s", out)
			if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == nothingToRun && sdk == "old" {
				t.Skip("needs a newer SDK")
			}
			h.Check(t, err)
		})
	}
}

func (u *e2bUser) node(t *testing.T, file string) {
	t.Run("js", func(t *testing.T) {
		out, err := u.command(t, "node", "--test", "--test-reporter=spec", "--test-timeout=900000", filepath.Join(u.tests, "js", file)).CombinedOutput()
		t.Logf("%s", out)
		h.Check(t, err)
	})
}
