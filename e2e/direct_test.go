//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/engine"
)

// direct starts a parallel test that stops or kills an engine, or looks at the host.
func direct(t *testing.T) {
	h.Direct(t)
	t.Parallel()
}

// purge checks that `space down --purge` leaves nothing.
func purge(t *testing.T, own *h.Engine) {
	t.Helper()
	host := own.Host(t)
	own.Must(t, "down", "--purge", "--yes")
	h.Equal(t, "processes", host.Processes(), nil)
	host.AwaitRelease()
	left, err := os.ReadDir(filepath.Dir(own.Home))
	h.Check(t, err)
	h.Equal(t, "files in and beside the home", len(left), 0)
}

func TestDirectCommandsOutliveAKilledEngine(t *testing.T) {
	direct(t)
	own := suite.OwnEngine(t, "killed")
	host := own.Host(t)
	own.Up(t)
	box := own.Create(t)
	vmm := host.VMM(box)
	// The command counts before, during and after the outage, and prints how far it got.
	const count = `i=0; until [ -e stop ]; do seq $((i+1)) $((i+50)); i=$((i+50)); sleep 0.1; done; echo $i >&2; exit 4`
	background, attached := box.Spawn(count), box.Start(count)
	attached.Expect("\n100\n")

	host.Kill(host.EnginePID())
	own.Run(t, "ls").Fails(1, "space up")
	own.Up(t)
	h.Equal(t, "the VMM's pid", host.VMM(box), vmm)
	h.Equal(t, "live processes", len(box.Processes()), 2)
	box.Sh("touch stop")
	for _, result := range []h.Result{attached.Wait(), own.Run(t, "attach", box.ID, background)} {
		result.Is(4, numbers(h.Decode[int](t, result.Stderr)), result.Stderr)
	}

	host.Kill(host.EnginePID())
	purge(t, own)
}

func TestDirectKilledVMM(t *testing.T) {
	direct(t)
	host, box := space.Host(t), space.Create(t)
	box.Sh("echo kept > file; sync")
	attached := box.Start("echo ready; exec sleep 3000")
	attached.Expect("ready")
	host.Kill(host.VMM(box))

	result := attached.Wait()
	h.Equal(t, "exit code", result.Code, 125)
	h.Contains(t, result.Stderr, "VMM", "space restart")
	h.Eventually(t, "the sandbox has failed", func() bool { return box.Inspect().State == engine.StateFailed })
	h.Equal(t, "failure code", *box.Inspect().FailureCode, engine.FailureVMMExited)
	space.Run(t, "exec", box.ID, "--", "true").Fails(125, "VMM", "space restart")
	space.Must(t, "restart", box.ID)
	h.Equal(t, "the file", box.Sh("cat file"), "kept")
}

func TestDirectVMMsAreJailed(t *testing.T) {
	direct(t)
	host := space.Host(t)
	one, other := host.VMM(space.Create(t)), host.VMM(space.Create(t))
	for _, kind := range []string{"net", "mnt", "pid"} {
		if own := host.Namespace(one, kind); own == host.Namespace(other, kind) || own == host.Namespace(os.Getpid(), kind) {
			t.Errorf("a VMM shares %s", own)
		}
	}
	status := host.Status(one)
	h.Contains(t, status, "CapEff:\t0000000000000000", "Seccomp:\t2")
	h.Equal(t, "runs as root", strings.Contains(status, "Uid:\t0\t"), false)
}

// The shared engine serves as the other home, and its ports as the ones that are in use.
func TestDirectSecondHomeGoesDownAndUp(t *testing.T) {
	h.Long(t)
	direct(t)
	own := suite.OwnEngine(t, "a home, with spaces")
	host := own.Host(t)
	up := own.Up(t)
	h.Equal(t, "stdout of up", up.Stdout, "")
	h.Contains(t, up.Stderr, "space shell")
	if mine, theirs := own.Config(t), space.Config(t); mine.APIURL == theirs.APIURL || mine.Token == theirs.Token {
		t.Errorf("two homes share %s or its token", mine.APIURL)
	}
	name := unique("twin")
	box, neighbour := own.Create(t, "--name", name), space.Create(t, "--name", name)
	box.Sh("echo unsynced > file")
	pid := host.EnginePID()
	own.Up(t)
	h.Equal(t, "the engine's pid after a second up", host.EnginePID(), pid)
	h.Contains(t, strings.Join(host.Holdings(), "\n"), "process ", "/sys/fs/cgroup/")

	own.Must(t, "down")
	host.AwaitRelease()
	own.Run(t, "ls").Fails(1, "space up")
	own.Up(t)
	h.Equal(t, "the file", box.Sh("cat file"), "unsynced")

	own.Run(t, "down", "--purge").Fails(1, "--yes")
	purge(t, own)
	neighbour.Sh("test ! -e file")
}

func TestDirectInterruptedUp(t *testing.T) {
	h.Long(t)
	direct(t)
	own := suite.OwnEngine(t, "interrupted")
	own.Host(t)
	for _, at := range []struct {
		step   string
		signal syscall.Signal
	}{{"Start the engine", syscall.SIGINT}, {"Publish the base template", syscall.SIGKILL}} {
		up := h.Start(t, own.Command(h.UpArgs()...))
		up.ExpectNotice(at.step)
		up.Signal(at.signal)
		up.Wait()
	}
	own.Up(t)
	own.Run(t, "run", "--", "echo", "up").Is(0, "up\n", "")
	purge(t, own)
}
