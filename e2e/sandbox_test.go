//go:build e2e

package e2e

import (
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/engine"
)

func TestCreateListInspectRemove(t *testing.T) {
	quick(t)
	name := unique("dev")
	created := space.Run(t, "create", "--name", name, "--label", "team="+name)
	box := space.Adopt(t, created.OK())
	created.Is(0, box.ID+"\n", "")
	for _, ref := range []string{name, box.ID[:len(box.ID)-3]} {
		h.Equal(t, ref, string(h.Decode[engine.Sandbox](t, space.Must(t, "inspect", ref, "--json")).ID), box.ID)
	}
	listed := h.Decode[[]struct{ ID, Name, State, Template string }](t, space.Must(t, "ls", "--json", "--label", "team="+name))
	if len(listed) != 1 || listed[0].ID != box.ID || listed[0].Name != name || listed[0].State != "running" || listed[0].Template == "" {
		t.Errorf("ls --json gave %+v", listed)
	}
	h.Contains(t, space.Must(t, "ls"), name, "running")
	space.Must(t, "rm", name)
	h.Equal(t, "an empty list", space.Must(t, "ls", "--json", "--label", "team="+name), "[]")
	space.Run(t, "rm", name).Fails(1, name)
}

func TestBadCreatesLeaveNothing(t *testing.T) {
	quick(t)
	name := unique("taken")
	label := "--label=bad=" + name
	space.Create(t, "--name", name)
	space.Run(t, "create", label, "no-such-template").Fails(1, "no-such-template", "`space ")
	space.Run(t, "run", label, "no-such-template", "--", "true").Fails(125, "no-such-template", "`space ")
	space.Run(t, "create", label, "--name", name).Fails(1, name, "`space rm")
	space.Run(t, "create", label, "--memory", "1000GiB").Fails(1, "memory", "ask for")
	space.Run(t, "create", label, "--memory", "plenty").Fails(2, "plenty")
	h.Equal(t, "what is left", space.Must(t, "ls", "-q", label), "")
}

func TestEngineThatIsNotRunning(t *testing.T) {
	quick(t)
	absent := suite.OwnEngine(t, "absent")
	absent.Run(t, "ls").Fails(1, "not running", "space up")
	absent.Run(t, "status").Fails(1, "not running", "space up")
	absent.Run(t, "run", "--", "true").Fails(125, "not running", "space up")
	assertGone(t, absent.Home)
}

func TestSandboxesAreApart(t *testing.T) {
	quick(t)
	one, other := space.Create(t), space.Create(t)
	one.Sh("touch ~/mine /tmp/mine /dev/shm/mine; sync")
	one.Spawn("exec sleep 3000")
	one.Await("pgrep -x sleep")
	h.Equal(t, "what the other sees", other.Sh("ls ~/mine /tmp/mine /dev/shm/mine 2>/dev/null || pgrep -x sleep || echo nothing"), "nothing")
}

func TestClonesHaveTheirOwnTimeEntropyAndIdentity(t *testing.T) {
	quick(t)
	var seen []string
	for range engine.DefaultPoolSize + 1 {
		box := space.Create(t)
		before := time.Now().Unix()
		facts := strings.Fields(box.Sh("date +%s; od -An -N16 -tx8 /dev/urandom; hostname; cat /etc/machine-id"))
		now, err := strconv.ParseInt(facts[0], 10, 64)
		h.Check(t, err)
		if after := time.Now().Unix(); now < before-2 || now > after+2 {
			t.Errorf("the guest's clock says %d, between %d and %d on the host", now, before, after)
		}
		h.Equal(t, "facts", len(facts), 5)
		for _, fact := range facts[1:] {
			if slices.Contains(seen, fact) {
				t.Errorf("two clones share %s", fact)
			}
		}
		seen = append(seen, facts[1:]...)
	}
}

func TestSizeAndRestart(t *testing.T) {
	long(t)
	box := space.Create(t, "--cpus", "1", "--memory", "256m", "--disk", "12GiB")
	h.Equal(t, "resources", box.Inspect().Resources, engine.Resources{VCPU: 1, MemoryMiB: 256, DiskMiB: 12 << 10})
	box.Sh(`[ $(nproc) = 1 ]; [ $(awk '/MemTotal/ {print $2}' /proc/meminfo) -le 262144 ]; [ $(df -BG --output=size / | tr -dc 0-9) -gt 10 ]`)
	box.Sh("echo kept > file")
	box.Spawn("exec sleep 3000")
	space.Must(t, "restart", box.ID)
	h.Equal(t, "after a restart", box.Sh("cat file; pgrep -x sleep || true"), "kept")
	h.Equal(t, "live processes", len(box.Processes()), 0)
}

// TestPool is not parallel, so that nothing else draws on the pool.
func TestPool(t *testing.T) {
	h.Long(t)
	defer space.Must(t, "pool", "set", "base", strconv.Itoa(engine.DefaultPoolSize))
	workers := len(space.Status(t).Nodes)
	pools := func() []engine.Pool { return h.Decode[[]engine.Pool](t, space.Must(t, "pool", "ls", "--json")) }
	awaitFull := func(size int) {
		h.Eventually(t, "the pool is full", func() bool { pool := pools()[0]; return pool.Size == size && pool.Ready == size*workers })
	}
	awaitFull(engine.DefaultPoolSize)
	h.Equal(t, "stdout of pool set", space.Must(t, "pool", "set", "base", "3"), "")
	awaitFull(3)
	space.Create(t)
	awaitFull(3)
	space.Must(t, "pool", "set", "base", "0")
	h.Equal(t, "pools", len(pools()), 0)
	space.Run(t, "run", "--", "echo", "cold").Is(0, "cold\n", "")
	space.Run(t, "pool", "set", "no-such-template", "1").Fails(1, "no-such-template")
}

func TestReports(t *testing.T) {
	quick(t)
	hasFields(t, space.Must(t, "status", "--json"), "mode vmm")
	doctor := h.Decode[struct{ Checks []object }](t, space.Run(t, "doctor", "--json").Stdout)
	if len(doctor.Checks) == 0 {
		t.Error("doctor checked nothing")
	}
	for _, check := range doctor.Checks {
		check.has(t, "name ok detail fix")
	}
	h.Contains(t, space.Must(t), "Usage")

	space.KeepE2BOnBase(t)
	elsewhere := suite.OwnEngine(t, "elsewhere").Command()
	remote := exec.Command("sh", "-c", space.Must(t, "env")+"\n"+`exec "$0" run -- echo reached`, elsewhere.Path)
	remote.Env = elsewhere.Env
	h.Start(t, remote).Wait().Is(0, "reached\n", "")
}
