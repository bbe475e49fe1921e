//go:build e2e

package e2e

import (
	"testing"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/engine"
)

// Each hog fits the budget, and both together do not. Neither is idle, so neither can be suspended.
func TestRoughGuestsThatWantMoreMemoryThanThereIs(t *testing.T) {
	h.Long(t)
	rough(t)
	own, host := engineWithOneGiB(t)
	own.Must(t, "pool", "set", "base", "0")
	enginePID, neighbour := host.EnginePID(), smallSandbox(t, own)
	neighbour.Count(1, 1)
	hogs := make([]h.Sandbox, 2)
	for i := range hogs {
		hogs[i] = own.Create(t, "--memory", "768MiB", "--net", "none")
		hogs[i].Sh("echo kept > file; sync; sudo mount -o remount,size=1g /dev/shm")
	}
	var eating []*h.Process
	for _, hog := range hogs {
		eating = append(eating, hog.Start("head -c 520M /dev/zero > /dev/shm/held"))
	}

	for _, command := range eating {
		if result := command.Wait(); result.Code != 0 {
			result.Fails(125, "out of memory", "space restart")
		}
	}
	var ended []h.Sandbox
	for _, hog := range hogs {
		if own.Run(t, "exec", hog.ID, "--", "true").Code != 0 {
			hog.Becomes(engine.StateFailed)
			h.Contains(t, hog.Inspect().Conditions[0].Message, "out of memory")
			ended = append(ended, hog)
		} else {
			hog.Do("rm", "--force")
		}
	}
	if len(ended) == 0 {
		t.Fatal("both hogs got their memory")
	}
	neighbour.Count(1, 2)
	h.Equal(t, "the engine's pid", host.EnginePID(), enginePID)
	ended[0].Do("restart")
	h.Equal(t, "the file", ended[0].Sh("cat file"), "kept")
	ended[0].Do("rm", "--force")
}
