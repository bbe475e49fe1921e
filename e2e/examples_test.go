//go:build e2e

package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	h "example.com/space/e2e/internal/harness"
)

func examplePath(t *testing.T, name string) string {
	return filepath.Join(h.Checkout(t), "docs/examples", name)
}

// asReader runs a command line in docs/examples, as its index tells a reader to.
func asReader(t *testing.T, e *h.Engine, line string, env ...string) h.Result {
	t.Helper()
	if e == space {
		e.KeepE2BOnBase(t)
	}
	cli := e.Command()
	cmd := exec.Command("sh", "-ec", `eval "$(space env)"; `+line)
	cmd.Dir, cmd.Env = examplePath(t, ""), append(append(cli.Env, env...), "PATH="+filepath.Dir(cli.Path)+":"+os.Getenv("PATH"))
	return h.Start(t, cmd).Wait()
}

func TestExampleWithCurl(t *testing.T) {
	quick(t)
	asReader(t, space, "sh curl.sh").Is(0, "6 x 7 = 42\n", "")
}

func TestExampleInGo(t *testing.T) {
	quick(t)
	if _, err := exec.LookPath("go"); err != nil {
		t.Skip("needs go on the PATH")
	}
	h.Equal(t, "the output", asReader(t, space, "go run ./go").OK(), "child: once upon a time\nparent: once")
}

// example runs within TestE2B, because only that test has the SDK and a network in which only the engine is reachable.
func (u *e2bUser) example(t *testing.T) {
	python := u.command(t, filepath.Join(u.sdks, "new/bin/python"), examplePath(t, "e2b_sdk.py"))
	h.Equal(t, "the output", h.Start(t, python).Wait().OK(), "6 x 7 = 42")
}

// threeFixes gives the example's agent a mock model that proposes three fixes, of which only the last is right.
func (g *guard) threeFixes(t *testing.T) {
	fixes := map[string]string{
		"1": "def median(n): return sorted(n)[len(n) // 2]\n",
		"2": "def median(n): return sum(n)\n",
		"3": "def median(n): return (sorted(n)[len(n) // 2] + sorted(n)[(len(n) - 1) // 2]) / 2\n",
	}
	key, model := unique("key")+unique(""), g.net.Site("model")
	model.HandleFunc("POST /v1/chat/completions", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		asked := regexp.MustCompile(`fix number (\d)`).FindSubmatch(body)
		if asked == nil || r.Header.Get("Authorization") != "Bearer "+key {
			http.Error(w, "a wrong key or prompt", http.StatusUnauthorized)
			return
		}
		content, _ := json.Marshal("Try this:\n```python\n" + fixes[string(asked[1])] + "```")
		_, _ = io.WriteString(w, `{"choices": [{"message": {"role": "assistant", "content": `+string(content)+`}}]}`)
	})
	g.Pipe(t, key+"\n", "secret", "set", "MODEL_API_KEY", "--host", model.Name).OK()
	before := g.Must(t, "ls", "-q")

	agent := asReader(t, g.Engine, "sh three-fixes/agent.sh", "MODEL_URL="+model.URL()+"/v1/chat/completions", "MODEL=mock")
	kept := g.Adopt(t, agent.OK())
	h.Equal(t, "the kept fix", kept.Sh("cat project/median.py")+"\n", fixes["3"])
	h.Equal(t, "the one sandbox that it leaves", made(t, g.Engine, 1, strings.Fields(before)...)[0].ID, kept.ID)
	h.Contains(t, agent.Stderr, "an even count", "any order")
	h.Equal(t, "requests to the model", len(model.Requests()), 3)
	for _, header := range model.Requests() {
		h.Equal(t, "the key that the model got", header.Get("Authorization"), "Bearer "+key)
	}

	host, vmm := g.Host(t), 0
	if h.InKind() {
		vmm = g.Cluster(t).VMM(kept)
	} else {
		vmm = host.VMM(kept)
	}
	// Finding the placeholder and the fix shows that the search would have found the key.
	placeholder := kept.Sh("printenv MODEL_API_KEY; sync")
	h.Equal(t, "found in memory", host.FindInMemory(vmm, key, placeholder), []string{placeholder})
	h.Equal(t, "found on disk", host.FindInJail(vmm, "disk", key, fixes["3"]), []string{fixes["3"]})
}
