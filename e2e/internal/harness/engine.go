package harness

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/space/engine"
	"example.com/space/engine/client"
	"example.com/space/templates"
)

// Engine is one home, and the engine that may be running in it.
type Engine struct {
	Home  string
	space string
}

// Command prepares `space args...` for this home. It drops the variables that would select another engine or hide
// terminal bugs.
func (e *Engine) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(e.space, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains([]string{"SPACE_API_URL", "SPACE_DATA_PLANE_URL", "SPACE_API_TOKEN", "SPACE_CA_FILE", "SPACE_E2B_URL", "CI", "NO_COLOR", "TMUX"}, name)
	})
	cmd.Env = append(cmd.Env, "SPACE_HOME="+e.Home, "TERM=xterm-256color")
	return cmd
}

// Upgraded returns this home with a spaced binary that differs, as after an upgrade.
func (e *Engine) Upgraded(t testing.TB) *Engine {
	t.Helper()
	dir := t.TempDir()
	for _, name := range []string{"space", "spaced", "space-guest"} {
		program, err := os.ReadFile(filepath.Join(filepath.Dir(e.space), name))
		Check(t, err)
		if name == "spaced" {
			program = append(program, "newer"...)
		}
		Check(t, os.WriteFile(filepath.Join(dir, name), program, 0o755))
	}
	return e.WithPrograms(dir)
}

// WithPrograms returns this home with the programs in dir.
func (e *Engine) WithPrograms(dir string) *Engine {
	return &Engine{Home: e.Home, space: filepath.Join(dir, "space")}
}

// Run runs `space args...` to its end, with no input.
func (e *Engine) Run(t testing.TB, args ...string) Result {
	t.Helper()
	return Start(t, e.Command(args...)).Wait()
}

// Pipe is Run with input.
func (e *Engine) Pipe(t testing.TB, input string, args ...string) Result {
	t.Helper()
	cmd := e.Command(args...)
	cmd.Stdin = strings.NewReader(input)
	return Start(t, cmd).Wait()
}

// Must is Run for a command that has to succeed. It returns stdout, trimmed.
func (e *Engine) Must(t testing.TB, args ...string) string {
	t.Helper()
	return e.Run(t, args...).OK()
}

// Up runs `space up`.
func (e *Engine) Up(t testing.TB) Result {
	t.Helper()
	result := e.Run(t, UpArgs()...)
	result.OK()
	return result
}

// KeepE2BOnBase spares `space env` the build of e2b-base, for a test that needs none of its programs.
func (e *Engine) KeepE2BOnBase(t testing.TB) {
	t.Helper()
	e.Must(t, "template", "tag", engine.DefaultTemplate, templates.E2BBase)
}

// Status is what `space status` reports.
func (e *Engine) Status(t testing.TB) engine.Status {
	t.Helper()
	return Decode[engine.Status](t, e.Must(t, "status", "--json"))
}

// Config is what `space env` reports.
func (e *Engine) Config(t testing.TB) client.Config {
	t.Helper()
	env := Decode[map[string]string](t, e.Must(t, "env", "--json"))
	config := client.Config{APIURL: env["SPACE_API_URL"], DataPlaneURL: env["SPACE_DATA_PLANE_URL"], Token: env["SPACE_API_TOKEN"]}
	if file := env["SPACE_CA_FILE"]; file != "" {
		ca, err := os.ReadFile(file)
		Check(t, err)
		config.CA = string(ca)
	}
	return config
}

// SDK returns a client, and a context that bounds its calls.
func (e *Engine) SDK(t testing.TB) (context.Context, *client.Client) {
	t.Helper()
	sdk, err := client.New(e.Config(t))
	Check(t, err)
	return patientContext(t), sdk
}

func patientContext(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	t.Cleanup(cancel)
	return ctx
}

func (e *Engine) logTail() string {
	log, err := os.ReadFile(filepath.Join(e.Home, "engine.log"))
	if err != nil { // a cluster has no such file
		status, _ := e.Command("status").CombinedOutput()
		log, _ = e.Command("logs", "--engine").CombinedOutput()
		log = append(log, status...)
	}
	return fmt.Sprintf("the engine's log ends with:\n%s", log[max(0, len(log)-4000):])
}

// Sandbox is a sandbox that is deleted when its test ends.
type Sandbox struct {
	ID     string
	t      testing.TB
	engine *Engine
}

// Create runs `space create args...`.
func (e *Engine) Create(t testing.TB, args ...string) Sandbox {
	t.Helper()
	return e.Adopt(t, e.Must(t, append([]string{"create"}, args...)...))
}

// Adopt registers a sandbox that the test created in another way, so that it is deleted when the test ends.
func (e *Engine) Adopt(t testing.TB, id string) Sandbox {
	t.Cleanup(func() { e.Run(t, "rm", "--force", "--no-wait", id) }) // the test may have stopped the engine
	return Sandbox{ID: id, t: t, engine: e}
}

// Sh runs a script that has to succeed, and returns its stdout, trimmed.
func (s Sandbox) Sh(script string) string {
	s.t.Helper()
	return s.engine.Must(s.t, "exec", s.ID, "--", "sh", "-ec", script)
}

// Await waits until a script succeeds.
func (s Sandbox) Await(script string) {
	s.t.Helper()
	s.Sh("until " + script + "; do sleep 0.2; done")
}

// Spawn leaves a script running, and returns its process id. The flags are those of `space exec`.
func (s Sandbox) Spawn(script string, flags ...string) string {
	s.t.Helper()
	return s.engine.Must(s.t, slices.Concat([]string{"exec", s.ID, "-d"}, flags, []string{"--", "sh", "-c", script})...)
}

// Start runs a script with `space exec`, and does not wait for it.
func (s Sandbox) Start(script string) *Process {
	s.t.Helper()
	return Start(s.t, s.engine.Command("exec", s.ID, "--", "sh", "-c", script))
}

// Inspect is what `space inspect` reports.
func (s Sandbox) Inspect() engine.Sandbox {
	s.t.Helper()
	return Decode[engine.Sandbox](s.t, s.engine.Must(s.t, "inspect", s.ID, "--json"))
}

// Processes is what `space ps` reports.
func (s Sandbox) Processes() []engine.Process {
	s.t.Helper()
	return Decode[[]engine.Process](s.t, s.engine.Must(s.t, "ps", s.ID, "--json"))
}

// Do runs `space VERB SANDBOX args...`, which has to succeed, and returns its stdout, trimmed.
func (s Sandbox) Do(verb string, args ...string) string {
	s.t.Helper()
	return s.engine.Must(s.t, slices.Concat(strings.Fields(verb), []string{s.ID}, args)...)
}

// Is checks the sandbox's state.
func (s Sandbox) Is(state engine.SandboxState) {
	s.t.Helper()
	Equal(s.t, "the state of "+s.ID, s.Inspect().State, state)
}

// Becomes waits for a state.
func (s Sandbox) Becomes(state engine.SandboxState) {
	s.t.Helper()
	Eventually(s.t, fmt.Sprint(s.ID, " is ", state), func() bool { return s.Inspect().State == state })
}

// Fork runs `space fork`, and returns the children.
func (s Sandbox) Fork(flags ...string) (children []Sandbox) {
	s.t.Helper()
	for id := range strings.FieldsSeq(s.Do("fork", flags...)) {
		children = append(children, s.engine.Adopt(s.t, id))
	}
	return children
}

// Snapshot runs `space snapshot create`, and returns the id. The snapshot is deleted when the test ends.
func (s Sandbox) Snapshot(flags ...string) string {
	s.t.Helper()
	return s.engine.AdoptSnapshot(s.t, s.Do("snapshot create", flags...))
}

// AdoptSnapshot is Adopt for a snapshot.
func (e *Engine) AdoptSnapshot(t testing.TB, id string) string {
	t.Cleanup(func() { e.Run(t, "snapshot", "rm", id) }) // the test may have deleted it
	return id
}
