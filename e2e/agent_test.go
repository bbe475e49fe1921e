//go:build e2e

package e2e

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/e2e/internal/mocknet"
	"example.com/space/engine"
)

const modelKey = "sk-made-up-0123456789abcdefghijklmnopqrstuvwxyz"

// database keeps its rows in memory alone. A path is a row to add.
const database = `import http.server, sqlite3
rows = sqlite3.connect(":memory:")
rows.execute("create table t(name)")
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path != "/": rows.execute("insert into t values(?)", [self.path[1:]])
        self.wfile.write(("HTTP/1.0 200 OK\r\n\r\n" + ",".join(name for name, in rows.execute("select * from t"))).encode())
http.server.HTTPServer(("127.0.0.1", 5400), Handler).serve_forever()
`

type agentCase struct {
	name, key, login, instructions string
	// ready is on its first screen. script makes it answer one prompt, and exit.
	ready, script string
}

var agentCases = []agentCase{
	{"claude", "ANTHROPIC_API_KEY", ".claude/.credentials.json", ".claude/CLAUDE.md", "bypass permissions on", "-p"},
	{"codex", "OPENAI_API_KEY", ".codex/auth.json", ".codex/AGENTS.md", "/workspace/app", "exec"},
	{"opencode", "ANTHROPIC_API_KEY", ".local/share/opencode/auth.json", ".config/opencode/AGENTS.md", "Ask anything", "run"},
	{"gemini", "GEMINI_API_KEY", ".gemini/oauth_creds.json", ".gemini/GEMINI.md", "Type your message", "-p"},
}

// agentRig is a user with a project, a home folder and a made-up key.
type agentRig struct {
	agentCase
	t       *testing.T
	engine  *h.Engine
	model   *mocknet.Model
	site    *mocknet.Site
	project workspaceDir
	home    string
	screen  *h.Screen
}

// TestAgents runs the real agents against a mock of each model's API.
func TestAgents(t *testing.T) {
	if space != nil {
		t.Skip("needs an engine and a network of its own: run `make test-agents`")
	}
	net, own := mocknet.Start(t), suite.OwnEngine(t, "agents")
	t.Setenv("SSL_CERT_FILE", net.CAFile)
	(&guard{Engine: own}).up(t)
	site := net.Site("outside")
	model := net.ServeModel(modelKey, map[string]string{
		"first":  "echo one >file; curl -s localhost:5400/one; curl -s " + site.URL(),
		"second": "echo two >file; rm scratch; curl -s localhost:5400/two; curl -s " + site.URL(),
		"third":  "echo three >third",
		"fourth": "echo four >fourth",
	})
	for i, c := range agentCases {
		t.Run(c.name, func(t *testing.T) {
			if i != 1 {
				h.Long(t)
			}
			r := &agentRig{agentCase: c, t: t, engine: own, model: model, site: site, home: t.TempDir(), project: workspaceDir{t, filepath.Join(t.TempDir(), "app")}}
			r.setUp()
			r.turnsAndRewind()
			r.forkAndReturn()
			r.inAScript()
		})
	}
}

func (r *agentRig) command(args ...string) *exec.Cmd {
	cache, err := os.UserCacheDir()
	h.Check(r.t, err)
	cmd := r.engine.Command(args...)
	cmd.Dir, cmd.Env = r.project.dir, []string{
		"SPACE_HOME=" + r.engine.Home, "SPACE_CACHE=" + cmp.Or(os.Getenv("SPACE_CACHE"), filepath.Join(cache, "space")),
		"HOME=" + r.home, "PATH=" + os.Getenv("PATH"), "TERM=xterm-256color", "LANG=C.UTF-8", r.key + "=" + modelKey,
	}
	return cmd
}

func (r *agentRig) run(args ...string) h.Result {
	r.t.Helper()
	return h.Start(r.t, r.command(args...)).Wait()
}

func (r *agentRig) setUp() {
	for path, text := range map[string]string{
		filepath.Join(r.project.dir, "db.py"): database, filepath.Join(r.project.dir, "space.yaml"): "start: exec python db.py\n",
		filepath.Join(r.home, r.instructions): "Always be punctilious.\n", filepath.Join(r.home, r.login): `{"token": "the-hosts-own-login"}`,
	} {
		h.Check(r.t, os.MkdirAll(filepath.Dir(path), 0o755))
		h.Check(r.t, os.WriteFile(path, []byte(text), 0o644))
	}
	r.project.sh(newRepository + "echo zero >file; git add .; git commit -qm First; echo precious >scratch")
	r.t.Cleanup(func() {
		for id := range strings.FieldsSeq(r.engine.Must(r.t, "ls", "-q")) {
			r.engine.Must(r.t, "rm", "--force", id)
		}
		r.engine.Run(r.t, "secret", "rm", r.key, "--scope", "user")
	})
}

func (r *agentRig) open(args ...string) {
	r.screen = h.OnScreen(r.t, r.command(append([]string{r.name}, args...)...))
	r.screen.Resize(120, 50)
}

func (r *agentRig) history(sandbox string) []engine.Snapshot {
	return h.Decode[[]engine.Snapshot](r.t, r.run("history", sandbox, "--json").OK())
}

// perform takes one turn, and returns its checkpoint.
func (r *agentRig) perform(sandbox, step string) (checkpoint engine.Checkpoint) {
	r.t.Helper()
	r.screen.Type("perform-" + step)
	r.screen.Shows("perform-" + step)
	time.Sleep(time.Second) // or else Enter counts as part of a paste
	r.screen.Type("\r")
	r.screen.Shows("finished-" + step)
	h.Eventually(r.t, "the turn has a checkpoint", func() bool {
		history := r.history(sandbox)
		last := history[len(history)-1]
		checkpoint = *last.Checkpoint
		return last.State == engine.SnapshotReady && checkpoint.Prompt == "perform-"+step
	})
	return checkpoint
}

func (r *agentRig) machine(sandbox string) string {
	return r.engine.Must(r.t, "exec", sandbox, "--", "sh", "-c", "{ cat file scratch; curl -s localhost:5400; } 2>/dev/null | xargs")
}

func (r *agentRig) turnsAndRewind() {
	t := r.t
	r.open()
	r.screen.Shows("Store your " + r.key)
	r.screen.Type("y\r")
	r.screen.Shows(r.ready)
	box := r.engine.Adopt(t, "app")
	h.Eventually(t, "there is a first checkpoint", func() bool { return len(r.history("app")) > 0 })

	first := r.perform("app", "first")
	h.Contains(t, r.model.Conversation(), "punctilious")
	h.Equal(t, "requests to a host that is not allowed", slices.Contains(first.Hosts, r.site.Name), false)
	r.screen.Type("\x10\x01")
	r.screen.Shows("was refused. Let app reach it? [y/N]")
	for !r.screen.Raw() {
		r.answer()
	}
	r.screen.Shows("finished-first")

	second := r.perform("app", "second")
	h.Equal(t, "the turn's files", second.Files, []string{"file", "scratch"})
	h.Contains(t, strings.Join(second.Hosts, " "), r.site.Name)
	h.Contains(t, r.run("diff", "--turn", fmt.Sprint(second.Turn)).OK(), "-one\n+two\n", "-precious")
	h.Equal(t, "the machine", r.machine("app"), "two one,two")
	r.project.sh("echo mine >mine")
	box.Await("test -e mine")
	login := box.Sh(fmt.Sprintf(`f=~/%s; mkdir -p "${f%%/*}"; [ -e $f ] || echo {} >$f; echo >>$f; sha256sum $f`, r.login))

	r.run("rewind").Fails(0, fmt.Sprint("back at turn ", first.Turn), "sent to "+r.site.Name)
	h.Equal(t, "the machine after the rewind", r.machine("app"), "one precious one")
	h.Equal(t, "the login and the host's edit", box.Sh("sha256sum ~/"+r.login+"; cat mine"), login+"\nmine")
	r.screen.Lacks("finished-second")
	r.screen.Shows("finished-first")
	third := r.perform("app", "third")
	h.Contains(t, r.model.Conversation(), "finished-first")
	if strings.Contains(r.model.Conversation(), "-second") {
		t.Error("the model still gets the turn that was undone")
	}
	h.Equal(t, "the next turn's files", third.Files, []string{"third"})
	h.Equal(t, "what an apply would write", r.run("diff", "--name-only").OK(), "file\nthird")

	r.run("rewind", "--undo").OK()
	h.Equal(t, "the machine after the undo", r.machine("app"), "two one,two")
	r.screen.Shows("finished-second")
	h.Equal(t, "the listed snapshots, of the set-up alone", len(strings.Fields(r.run("snapshot", "ls", "app", "-q").OK())), 1)
	h.Equal(t, "found in the checkpoints", r.engine.Host(t).FindInHome(modelKey, "the-hosts-own-login", "finished-third"), []string{"finished-third"})
}

// answer allows the test's site, and declines the agent's own hosts, such as for telemetry.
func (r *agentRig) answer() {
	questions := func() []string { return refusalQuestion.FindAllString(r.screen.Printed(), -1) }
	asked, reply := questions(), "n\r"
	if strings.Contains(asked[len(asked)-1], r.site.Name) {
		reply = "y\r"
	}
	r.screen.Type(reply)
	h.Eventually(r.t, "the next question or the agent", func() bool { return len(questions()) > len(asked) || r.screen.Raw() })
}

var refusalQuestion = regexp.MustCompile(`\S+ was refused\. Let app reach it\? \[y/N]`)

func (r *agentRig) forkAndReturn() {
	r.screen.Type(detachKeys)
	h.Contains(r.t, r.screen.Wait().Stdout, "To return: space "+r.name)
	r.run("fork", "--at", "1", "--count", "2", "--name", "try").OK()
	h.Equal(r.t, "a fork", r.machine("try-2"), "one precious one")
	r.open("--name", "try-1")
	r.screen.Shows("finished-first")
	h.Eventually(r.t, "the fork has a checkpoint", func() bool { return len(r.history("try-1")) > 0 })
	r.perform("try-1", "third")
	h.Contains(r.t, r.run("diff", "try-2", "try-1").OK(), "+three")

	r.inTheDashboard()

	agent := r.engine.Adopt(r.t, "try-1").Processes()
	r.engine.Must(r.t, "kill", "try-1", string(agent[len(agent)-1].ID))
	h.Contains(r.t, r.screen.Wait().Stdout, "third", "space apply try-1")
	r.open("--name", "try-1")
	r.screen.Shows("finished-third")
	r.screen.Type(detachKeys)
	r.screen.Wait()
	r.engine.Must(r.t, "rm", "--force", "try-1", "try-2")
}

func (r *agentRig) inTheDashboard() {
	screen := h.OnScreen(r.t, r.command())
	screen.Resize(120, 40)
	screen.Shows("try-2")
	screen.Type("t")
	screen.Shows("(undone) perform-third", "third")
	screen.Type("/perform-second\r")
	screen.Lacks("try-2")
	screen.Type("v")
	screen.Shows("-precious")
	screen.Type("q")
	screen.Lacks("-precious")
	screen.Type("/\x15try-\r")
	screen.Shows("try-2")
	screen.Type("g G c")
	screen.Shows("-three")
	screen.Shows("apply try-2")
	screen.Type("qq")
	screen.Wait().OK()
}

func (r *agentRig) inAScript() {
	result := r.run(r.name, "--name", "script", "--", r.script, "perform-fourth")
	h.Contains(r.t, result.OK(), "finished-fourth")
	h.Contains(r.t, result.Stderr, "saved set-up", "space apply script")
	h.Contains(r.t, r.run("history", "script").OK(), "perform-fourth")
	r.run("rewind", "script").OK()
	h.Equal(r.t, "the changes", r.run("diff", "script").OK(), "")
	if code := r.run(r.name, "--name", "script", "--", r.script, "--no-such-flag").Code; code == 0 || code == 125 {
		r.t.Errorf("the agent's failure gave the code %d", code)
	}
}
