//go:build e2e

package e2e

import (
	"testing"

	h "example.com/space/e2e/internal/harness"
)

func TestOutputThroughTeeArrives(t *testing.T) {
	quick(t)
	box := space.Create(t)
	space.Run(t, "exec", box.ID, "--", "bash", "-c", "exec > >(tee log) 2>&1; echo one; echo two").Is(0, "one\ntwo\n", "")
}

func TestADaemonsOutputIsInTheLogAfterASuspendAndInAFork(t *testing.T) {
	quick(t)
	box := space.Create(t)
	box.Start("(until [ -e go ]; do sleep 0.1; done; echo later on $(hostname)) & echo started").Wait().Is(0, "started\n", "")
	process := h.Decode[[]struct {
		ID string `json:"process_id"`
	}](t, box.Do("ps", "--all", "--json"))[0].ID
	box.Do("suspend")
	box.Do("wake")
	for _, s := range []h.Sandbox{box.Fork()[0], box} {
		follower := h.Start(t, space.Command("logs", "--follow", s.ID, process))
		follower.Expect("started")
		want := "started\nlater on " + s.Sh("touch go; hostname") + "\n"
		follower.Wait().Is(0, want, "")
		space.Run(t, "logs", s.ID, process).Is(0, want, "")
	}
}
