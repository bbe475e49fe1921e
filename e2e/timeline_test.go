//go:build e2e

package e2e

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/engine"
)

// hostileAgent runs each line that is typed, under a prompt full of escapes. It then ends the turn again and again.
const hostileAgent = `run: |
  while printf 'ask> ' && read -r line; do
    "$AGENT_HOOK" prompt '{"prompt": "\u001b]0;title\u0007\u009b2J"}'
    eval "$line"
    "$AGENT_HOOK" end {}
    (while sleep 0.2; do "$AGENT_HOOK" end {}; echo >/dev/tty; done) &
  done
`

func TestAGuestCannotFloodOrForgeItsTimeline(t *testing.T) {
	quick(t)
	config := newWorkspaceDir(t, "mkdir -p space/agents; cat >space/agents/hostile.yaml <<'EOF'\n"+hostileAgent+"EOF")
	host, name := newWorkspaceDir(t, "echo 0 >file; printf 'cpus: 1\\nmemory: 1g' >space.yaml"), unique("turns")
	s := space.Adopt(t, name)
	cmd := space.Command("agent", "hostile", "--name", name)
	cmd.Dir, cmd.Env = host.dir, append(cmd.Env, "XDG_CONFIG_HOME="+filepath.Clean(config.dir))
	term := h.OnTerminal(t, cmd)
	term.Expect("ask> ")
	deleteSavedSetups(t, s)
	awaitTurns := func(count int) (history []engine.Snapshot) {
		h.Eventually(t, "the checkpoints are there", func() bool {
			history = h.Decode[[]engine.Snapshot](t, s.Do("history", "--json"))
			return len(history) >= count && history[count-1].State == engine.SnapshotReady
		})
		return history
	}
	awaitTurns(1)
	host.sh("echo mine >mine")
	s.Await("test -e mine")
	term.Type(`echo 1 >"$(printf 'odd\033[2J')"` + "\r")
	turn := awaitTurns(2)[1]
	h.Equal(t, "the turn", []string{turn.Checkpoint.Prompt, strings.Join(turn.Checkpoint.Files, " ")}, []string{`\x1b]0;title\a\u009b2J`, `odd\x1b[2J`})
	time.Sleep(5 * time.Second) // in which the guest ends many more turns
	h.Equal(t, "the checkpoints", len(awaitTurns(2)), 2)
	h.Equal(t, "the network", strings.Contains(space.Must(t, "net", "show", name, "--json"), `"default_action": "deny"`), true)

	s.Do("rewind", "0")
	h.Equal(t, "the files", s.Sh("ls | xargs"), "file mine space.yaml")
	space.Run(t, "rewind", name, "7").Fails(1, "no turn 7")
	space.Run(t, "rewind", name).Fails(1, "no turn to undo")
	term.Type("echo answer $((6*7)); exit 3\r")
	result := term.Wait()
	h.Equal(t, "the exit code", result.Code, 3)
	h.Contains(t, result.Stdout, "answer 42", "nothing to apply")

	s.Do("rm", "--force")
	api, _ := space.HTTP(t)
	api.Do("GET /v1/snapshots/"+string(turn.ID), "", 404)
}
