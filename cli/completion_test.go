package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/spf13/pflag"

	"example.com/space/engine"
)

func newStockedEngine(t *testing.T) *mockEngine {
	m := newMockEngine(t, nil)
	m.Handle("GET /v1/snapshots", page(engine.Snapshot{Name: new("before")}))
	m.Handle("GET /v1/deleted-sandboxes", page(engine.DeletedSandbox{Name: new("dev")}))
	m.Handle("GET /v1/volumes", page(engine.Volume{Name: "cache"}))
	m.Handle("GET /v1/secrets", page(engine.Secret{Name: "API_KEY", Scope: engine.ScopeOrg}, engine.Secret{Name: "API_KEY", Scope: engine.ScopeUser}))
	return m
}

// afterTab types each line and a tab into an interactive bash, and returns what the lines have become.
func afterTab(t *testing.T, space *exec.Cmd, lines []string) (completed []string, noise string) {
	bash, err := exec.LookPath("bash")
	if err != nil {
		t.Skip("needs bash")
	}
	dir := t.TempDir()
	check(t, os.Symlink(space.Path, filepath.Join(dir, "space")), os.WriteFile(filepath.Join(dir, "notes.txt"), nil, 0o600))
	keys := "source <(space completion bash)\n"
	for _, line := range lines {
		keys += line + "\t'\x01echo '\n" // Ctrl-A goes back to quote the line.
	}
	shell := exec.CommandContext(t.Context(), bash, "--norc", "--noprofile", "-i")
	shell.Dir, shell.Stdin, shell.SysProcAttr = dir, strings.NewReader(keys), &syscall.SysProcAttr{Setsid: true}
	shell.Env = append(space.Env, "PATH="+dir+":"+os.Getenv("PATH"), "HOME="+dir, "INPUTRC=/dev/null", "TERM=dumb")
	got := resultOf(shell)
	if completed = strings.Split(strings.TrimSuffix(got.stdout, "\n"), "\n"); len(completed) != len(lines) {
		t.Fatalf("got %+v", got)
	}
	return completed, got.stderr
}

func TestBashCompletes(t *testing.T) {
	var typed, want []string
	for _, c := range []string{ // The tab is pressed at the bar.
		"space wai|t ", "space rm d|ev ", "space rm dev d|", "space wait dev --for su|spended ",
		"space run a|pp ", "space run app --secret A|PI_KEY ", "space run -- a|", "space exec dev --workd|ir ",
		"space create -v c|ache:", "space create --from-snapshot=b|efore ", "space rollback dev b|efore ",
		"space secret rm A|PI_KEY ", "space secret rm X --scope sandbox:d|ev ", "space cp d|ev:", "space cp dev:a no|tes.txt ",
	} {
		start, rest, _ := strings.Cut(c, "|")
		typed, want = append(typed, start), append(want, start+rest)
	}
	if got, noise := afterTab(t, newStockedEngine(t).space(), typed); !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q\n%s", got, want, noise)
	}
}

func TestCompletionIsSilentWithNoEngine(t *testing.T) {
	for _, env := range [][]string{{"SPACE_API_URL=", "SPACE_DATA_PLANE_URL=", "SPACE_API_TOKEN="}, {"SPACE_API_URL=http://127.0.0.1:0"}} {
		space := newMockEngine(t, nil).space()
		space.Env = append(space.Env, env...)
		typed := []string{"space rm n", "space create --secret n"}
		if got, noise := afterTab(t, space, typed); !slices.Equal(got, typed) || strings.Contains(noise, "engine") || strings.Contains(noise, "not found") {
			t.Errorf("%v: got %q\n%s", env, got, noise)
		}
	}
}

// TestWhatUsageNamesIsCompleted keeps a new command or flag from being left out.
func TestWhatUsageNamesIsCompleted(t *testing.T) {
	m := newStockedEngine(t)
	names := map[string]string{"SANDBOX": "dev", "TEMPLATE": "app", "SNAPSHOT": "before", "VOLUME": "cache", "SECRET": "API_KEY"}
	kind := regexp.MustCompile(`SANDBOX|TEMPLATE|SNAPSHOT|VOLUME|SECRET`)
	offers := func(placeholder string, words ...string) {
		if want := names[kind.FindString(strings.ToUpper(placeholder))]; want != "" {
			if got := resultOf(m.space(slices.Concat([]string{"__complete"}, words, []string{""})...)); !strings.HasPrefix(got.stdout, want) {
				t.Errorf("space %s: got %q, want %s", strings.Join(words, " "), got.stdout, want)
			}
		}
	}
	for cmd := range listedCommands(freshRoot()) {
		path := strings.Fields(cmd.CommandPath())[1:]
		words := slices.Clone(path)
		for _, placeholder := range strings.Fields(cmd.Use)[1:] {
			offers(placeholder, words...)
			words = append(words, "x")
		}
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if placeholder, _ := pflag.UnquoteUsage(flag); placeholder != "" && !strings.HasPrefix(flag.Name, "max-") {
				offers(flag.Name+placeholder, append(slices.Clone(path), "--"+flag.Name)...)
			}
		})
	}
}
