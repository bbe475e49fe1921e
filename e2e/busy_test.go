//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/engine"
)

func TestASandboxThatWorksIsNotIdle(t *testing.T) {
	long(t)
	// Every sandbox but the first sleeps within one process, so that it uses almost no CPU.
	const loop = "exec python3 -uc 'import os, socket, time\nlog = open(\"log\", \"w\")\nwhile not os.path.exists(\"stop\"):\n time.sleep(1)\n %s'"
	workers := map[string]h.Sandbox{}
	for work, script := range map[string]string{
		"the CPU":     "until [ -e stop ]; do :; done",
		"its output":  fmt.Sprintf(loop, "print(1)"),
		"the disk":    fmt.Sprintf(loop, "print(1, file=log, flush=True)"),
		"the network": fmt.Sprintf(loop, `socket.gethostbyname("refused.test")`),
	} {
		workers[work] = space.Create(t, "--net", "none")
		workers[work].Spawn(script)
	}
	server := space.Create(t)
	server.Spawn("exec python3 -m http.server 3000")
	server.Await("curl -fs localhost:3000")
	for _, box := range workers {
		box.Do("update", "--idle", "12s")
	}
	// The server has the longest idle timeout, and gets it last. Once it is suspended, the engine has considered the
	// others and left them running.
	server.Do("update", "--idle", "20s")
	server.Becomes(engine.StateSuspended)
	for work, box := range workers {
		h.Equal(t, "the state of the sandbox that uses "+work, box.Inspect().State, engine.StateRunning)
		box.Sh("touch stop; sync")
	}
	for _, box := range workers {
		box.Becomes(engine.StateSuspended)
	}
}

func TestAnAttachedClientIsToldOfASuspend(t *testing.T) {
	quick(t)
	name := unique("told")
	box := space.Create(t, "--name", name)
	attached := box.Start("mkfifo go; echo ready; cat go")
	attached.Expect("ready")
	box.Do("suspend")
	attached.ExpectNotice("sandbox " + name + " was suspended; `space wake " + name + "` resumes it")
	box.Do("wake")
	attached.ExpectNotice("is running again")
	box.Do("pause")
	attached.ExpectNotice("was paused")
	box.Sh("echo done >go")
	h.Equal(t, "its output", attached.Wait().OK(), "ready\ndone")
}

func TestDirectBusySandboxesOutlastAShortageOfMemory(t *testing.T) {
	h.Long(t)
	direct(t)
	own, _ := engineWithOneGiB(t)
	// The program touches its memory as fast as it can, and then stays busy until it is told to stop.
	holding := func(box h.Sandbox, mib int) *h.Process {
		return box.Start(fmt.Sprintf(`exec python3 -uc 'import os, time
held = b"x" * (%d << 20)
print("holding")
while not os.path.exists("stop"): time.sleep(0.5)
print(held.count(b"x") >> 20)'`, mib))
	}
	idle := own.Create(t, "--idle", "never")
	idle.Count(1, 1)
	idle.Do("pause")
	job := own.Create(t, "--idle", "never")
	working := holding(job, 600)
	working.Expect("holding")

	// Together the sandboxes need more memory than the budget. When it runs out, the job is the larger one.
	neighbour := own.Create(t, "--idle", "never")
	holding(neighbour, 500).Expect("holding")
	job.Becomes(engine.StateSuspended)
	working.ExpectNotice("about to run out of memory")
	h.Equal(t, "the job's reason", job.Inspect().SuspendReason, engine.SuspendedWaitingForMemory)
	h.Equal(t, "the idle one's reason", idle.Inspect().SuspendReason, engine.SuspendedForMemory)
	h.Contains(t, own.Must(t, "ls"), "suspended (waiting for memory)", "suspended (low memory)")
	neighbour.Is(engine.StateRunning)

	neighbour.Do("rm")
	job.Becomes(engine.StateRunning)
	working.ExpectNotice("is running again")
	idle.Is(engine.StateSuspended)
	job.Sh("touch stop")
	h.Equal(t, "what the job still had", strings.Fields(working.Wait().OK()), []string{"holding", "600"})
	job.Do("rm")
	idle.Count(1, 2)
}
