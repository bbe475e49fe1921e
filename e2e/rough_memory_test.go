//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"testing"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/engine"
)

// hogMiB fits a budget of 1 GiB once, and not twice.
const hogMiB = 520

// createHogs returns two sandboxes that each have a file, and a /dev/shm that can hold hogMiB.
func createHogs(t *testing.T, own *h.Engine) []h.Sandbox {
	hogs := make([]h.Sandbox, 2)
	for i := range hogs {
		hogs[i] = own.Create(t, "--memory", "768MiB", "--net", "none")
		hogs[i].Sh("echo kept > file; sync; sudo mount -o remount,size=1g /dev/shm")
	}
	return hogs
}

// fillMemory makes all hogs take hogMiB at the same time.
func fillMemory(hogs []h.Sandbox) (commands []*h.Process) {
	for _, hog := range hogs {
		commands = append(commands, hog.Start(fmt.Sprintf("head -c %dM /dev/zero > /dev/shm/held", hogMiB)))
	}
	return commands
}

func TestRoughGuestsThatWantMoreMemoryThanThereIsTakeTurns(t *testing.T) {
	h.Long(t)
	rough(t)
	own, host := engineWithOneGiB(t)
	own.Must(t, "pool", "set", "base", "0")
	enginePID, neighbour := host.EnginePID(), smallSandbox(t, own)
	neighbour.Count(1, 1)
	hogs := createHogs(t, own)

	for _, command := range fillMemory(hogs) {
		command.Wait().OK()
	}
	for _, hog := range hogs {
		h.Equal(t, "what the hog holds", hog.Sh("stat -c %s /dev/shm/held"), fmt.Sprint(hogMiB<<20))
		hog.Do("rm", "--force")
	}
	neighbour.Count(1, 2)
	h.Equal(t, "the engine's pid", host.EnginePID(), enginePID)
}

func TestRoughAGuestIsKilledForMemoryOnlyIfTheDiskCannotHoldIt(t *testing.T) {
	h.Long(t)
	rough(t)
	own, disk := engineOnSmallDisk(t)
	host := upWithOneGiB(t, own)
	own.Must(t, "pool", "set", "base", "0")
	enginePID, neighbour := host.EnginePID(), smallSandbox(t, own)
	neighbour.Count(1, 1)
	hogs := createHogs(t, own)
	filler := disk.fill(hogMiB / 2)

	var killed []h.Sandbox
	for i, command := range fillMemory(hogs) {
		if result := command.Wait(); result.Code != 0 {
			result.Fails(125, "out of memory", "space restart")
			hogs[i].Becomes(engine.StateFailed)
			h.Contains(t, hogs[i].Inspect().Conditions[0].Message, "out of memory")
			killed = append(killed, hogs[i])
		}
	}
	if len(killed) == 0 {
		t.Fatal("both hogs got their memory")
	}
	h.Check(t, os.Remove(filler))
	for _, hog := range hogs {
		if hog.ID != killed[0].ID {
			hog.Do("rm", "--force")
		}
	}
	neighbour.Count(1, 2)
	h.Equal(t, "the engine's pid", host.EnginePID(), enginePID)
	killed[0].Do("restart")
	h.Equal(t, "the file", killed[0].Sh("cat file"), "kept")
	killed[0].Do("rm", "--force")
}
