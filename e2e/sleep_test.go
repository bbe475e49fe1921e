//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/engine"
)

// byteCounter discards what it is given.
type byteCounter struct{ atomic.Int64 }

func (c *byteCounter) Write(data []byte) (int, error) {
	c.Add(int64(len(data)))
	return len(data), nil
}

func (c *byteCounter) awaitMore(t *testing.T) {
	t.Helper()
	target := c.Load() + 1<<20
	h.Eventually(t, "more output comes", func() bool { return c.Load() > target })
}

func TestSleepKeepsStreamsShellsAndTheTime(t *testing.T) {
	long(t)
	box := space.Create(t)

	var output byteCounter
	cmd := space.Command("exec", box.ID, "--", "yes")
	cmd.Stdout = &output
	yes := h.Start(t, cmd)
	output.awaitMore(t)
	box.Do("pause")
	box.Do("wake")
	h.Equal(t, "another command", box.Sh("echo works"), "works")
	output.awaitMore(t)
	yes.Signal(os.Interrupt)
	h.Equal(t, "the exit code of yes", yes.Wait().Code, 130)

	shell := openShell(t, box.ID)
	for _, answer := range []string{"<1>", "<2>", "<3>", "<4>", "<5>"} {
		box.Do("suspend")
		box.Do("wake")
		ask(shell, `echo "<$((++n))>"`, answer)
	}
	box.Do("suspend")
	ask(shell, `echo "<$((++n))>"`, "<6>") // typing wakes it
	shell.Type("exit\r")
	shell.Wait().OK()

	for _, verb := range []string{"pause", "suspend"} {
		box.Do(verb)
		time.Sleep(4 * time.Second) // for the guest's clock to fall behind
		box.Do("wake")
		before := time.Now().Unix()
		now := h.Decode[int64](t, box.Sh("date +%s"))
		if after := time.Now().Unix(); now < before-1 || now > after+1 {
			t.Errorf("after a %s the guest's clock says %d, between %d and %d on the host", verb, now, before, after)
		}
	}
}

func TestSleepBackToBackThenDeleted(t *testing.T) {
	long(t)
	api, _ := space.HTTP(t)
	box := space.Create(t)
	box.Count(1, 1)
	path := "/v1/sandboxes/" + box.ID
	start := func(verb string) object {
		return hasFields(t, api.Do("POST "+path+":"+verb+"?wait=0s", "", 202).Body, "operation_id sandbox_id")
	}
	for _, step := range []struct{ verb, state string }{
		{"wake", "running"}, {"pause", "paused"}, {"pause", "paused"}, {"suspend", "suspended"}, {"suspend", "suspended"},
	} {
		operation := finish(t, api, start(step.verb))
		h.Equal(t, "kind", operation.text("kind"), step.verb+"_sandbox")
		h.Equal(t, "the result", h.Decode[object](t, operation.text("result")).text("state"), step.state)
	}
	isError(t, api.Do("POST "+path+":pause", "", 412), "failed_precondition")
	isError(t, api.Do("POST /v1/sandboxes/sbx_"+unknownID+":wake", "", 404), "not_found")

	for range 20 {
		suspend, wake := start("suspend"), start("wake")
		api.Do("GET "+path, "", 200)
		finish(t, api, suspend)
		finish(t, api, wake)
	}
	box.Is(engine.StateRunning)
	box.Count(1, 2)

	suspend := start("suspend")
	finish(t, api, h.Decode[object](t, api.Do("DELETE "+path, "", 202).Body))
	isError(t, api.Do("GET "+path, "", 404), "not_found")
	matches(t, h.Decode[object](t, api.Do("GET /v1/operations/"+suspend.text("operation_id"), "", 200).Body).text("state"), "(succeeded|canceled)")
}

func TestIdleSandboxesSleepAndWakeOnUse(t *testing.T) {
	long(t)
	box := space.Create(t)
	defaults := box.Inspect()
	h.Equal(t, "the default timeout", time.Duration(defaults.IdleTimeout), 6*time.Hour)
	h.Equal(t, "the default action", defaults.IdleAction, engine.IdleSuspend)
	server := box.Spawn("exec python3 -m http.server 3000")
	appender := box.Spawn(`mkfifo gate; echo 1 > numbers; i=1; read _ < gate; until [ -e stop ]; do i=$((i+1)); echo $i >> numbers; sleep 0.1; done; echo $i`)
	box.Await("curl -fs localhost:3000/numbers")

	// The witness has the longest timeout, and gets it last. Once it is gone, the engine has considered the others and
	// kept them.
	ctx, sdk := space.SDK(t)
	forwarded, err := sdk.DialPort(ctx, engine.SandboxID(box.ID), 3000)
	h.Check(t, err)
	defer forwarded.Close()
	box.Do("update", "--idle", "1s")
	busy := space.Create(t)
	attached := busy.Start("echo ready; exec sleep 3000")
	attached.Expect("ready")
	busy.Do("update", "--idle", "1s", "--idle-action", "pause")
	label := "--label=witness=" + unique("w")
	space.Create(t, label, "--idle", "4s", "--idle-action", "delete")
	h.Eventually(t, "the idle sandbox is deleted", func() bool { return space.Must(t, "ls", "-q", label) == "" })
	box.Is(engine.StateRunning)
	busy.Is(engine.StateRunning)

	h.Check(t, forwarded.Close())
	attached.Signal(os.Interrupt)
	busy.Becomes(engine.StatePaused)
	box.Becomes(engine.StateSuspended)
	box.Do("update", "--idle", "never")
	h.Equal(t, "live processes", len(box.Processes()), 2)
	box.Do("logs")
	box.Is(engine.StateSuspended)

	box.Sh("echo > gate")
	api, data := space.HTTP(t)
	web := h.Decode[engine.PortSession](t, api.Do("POST /v1/sandboxes/"+box.ID+"/port-sessions", `{"port":3000}`, 201).Body)
	copied := filepath.Join(t.TempDir(), "numbers")
	uses := []func(){
		func() { h.Contains(t, data.As(web.Token).Do("GET "+web.URL+"numbers", "", 200).Body, "1\n") },
		func() { space.Must(t, "cp", box.ID+":numbers", copied) },
		func() { box.Sh("true") },
	}
	for _, verb := range []string{"suspend", "pause"} {
		for _, use := range uses {
			box.Do(verb)
			use()
			box.Becomes(engine.StateRunning)
		}
	}

	box.Sh("touch stop")
	last := h.Decode[int](t, box.Do("attach", appender))
	h.Equal(t, "the numbers", box.Sh("cat numbers"), strings.TrimSpace(numbers(last)))
	box.Do("suspend")
	box.Do("kill", server)
	h.Eventually(t, "the server has ended", func() bool { return len(box.Processes()) == 0 })
}

func TestRebootInsideKeepsTheDisk(t *testing.T) {
	long(t)
	box := space.Create(t)
	box.Count(1, 1)
	const bootID = "/proc/sys/kernel/random/boot_id"
	before := box.Sh("echo unsynced > file; cat " + bootID)
	space.Run(t, "exec", box.ID, "--", "sudo", "reboot") // the reboot may cut it off
	h.Eventually(t, "it has booted again", func() bool {
		now := space.Run(t, "exec", box.ID, "--", "cat", bootID)
		return now.Code == 0 && now.OK() != before
	})
	box.Becomes(engine.StateRunning)
	box.Count(0, 0)
	h.Equal(t, "the file", box.Sh("cat file"), "unsynced")
}

func TestDirectSuspendThatFailsAndMemoryThatRots(t *testing.T) {
	h.Long(t)
	direct(t)
	host, box := space.Host(t), space.Create(t)
	mark := unique("mark") + unique("")
	box.Sh("echo unsynced > file; echo " + mark + " > /dev/shm/mark")
	box.Count(1, 1)
	vmm, stream := host.VMM(box), startNumberStream(box)

	host.WhileImmutable(host.InPool("sandboxes", box.ID), func() {
		space.Run(t, "suspend", box.ID).Fails(1, "cannot suspend")
	})
	box.Is(engine.StateRunning)
	h.Equal(t, "the VMM's pid", host.VMM(box), vmm)
	box.Count(1, 2)
	stream.finish(t)

	snapshot := box.Snapshot()
	box.Do("suspend")
	h.Equal(t, "the VMM is there", slices.Contains(host.Processes(), vmm), false)

	host.Corrupt(host.InPool("sandboxes", box.ID, "suspended", "memory"), mark)
	h.Contains(t, space.Run(t, "wake", box.ID).Stderr, "processes")
	assertLostItsProcesses(t, box, "memory")
	h.Equal(t, "the file", box.Sh("cat file"), "unsynced")

	box.Count(1, 1)
	host.Corrupt(host.InPool("snapshots", snapshot, "memory"), mark)
	space.Run(t, "create", "--from-snapshot", snapshot).Fails(1, snapshot, "damaged")
	space.Run(t, "rollback", box.ID, snapshot).Fails(1, snapshot, "damaged")
	box.Count(1, 2)
}
