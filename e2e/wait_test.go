//go:build e2e

package e2e

import (
	"strings"
	"testing"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/engine"
)

func TestWaitAndSelectors(t *testing.T) {
	quick(t)
	label := unique("team") + "=a"
	box, bystander := space.Create(t, "--label", label), space.Create(t, "--label", label+"b")
	waiting := func(args ...string) *h.Process {
		return h.Start(t, space.Command(append([]string{"wait", box.ID}, args...)...))
	}
	arrived, name := box.ID+"\n", box.Inspect().Label()

	process := box.Spawn("until [ -e go ]; do sleep 0.1; done; exit 7")
	ended, listening := waiting("--process", process), waiting("--port", "8123")
	waiting("--port", "8123", "--timeout", "0.2s").Wait().Fails(124, "gave up")
	box.Spawn(`touch go; exec python -IS -c 'import _socket, time; s = _socket.socket(); s.bind(("127.0.0.1", 8123)); s.listen(); time.sleep(600)'`)
	ended.Wait().Is(7, "", "")
	waiting("--process", process).Wait().Is(7, "", "")
	listening.Wait().Is(0, arrived, "")

	paused, deleted := waiting("--for", "paused"), waiting("--for", "deleted")
	updated := h.Decode[[]engine.Sandbox](t, space.Must(t, "update", "-l", label, "--idle", "never", "--json"))
	h.Equal(t, "sandboxes updated", len(updated), 1)
	h.Equal(t, "paused", space.Must(t, "pause", "-l", label), name)
	paused.Wait().Is(0, arrived, "")

	hopeless := waiting()
	hopeless.ExpectNotice("is paused")
	box.Is(engine.StatePaused)
	h.Equal(t, "deleted", space.Must(t, "rm", "-l", label), name)
	hopeless.Wait().Fails(1, "will never be running")
	deleted.Wait().Is(0, arrived, "")
	bystander.Is(engine.StateRunning)
}

func TestVersionFitsTheEngine(t *testing.T) {
	quick(t)
	got := space.Run(t, "version")
	own, theirs, _ := strings.Cut(got.OK(), "\nengine ")
	h.Contains(t, own, "space "+space.Status(t).Version+" (go", "API revision")
	h.Contains(t, theirs, space.Status(t).Version, "API revision")
	h.Equal(t, "notices", got.Stderr, "")
}
