//go:build e2e

package e2e

import (
	"syscall"
	"testing"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/engine"
)

// awaitUnresponsive returns the message of a running sandbox that is reported not to answer.
func awaitUnresponsive(t *testing.T, box h.Sandbox) string {
	t.Helper()
	h.Eventually(t, "it is reported as unresponsive", func() bool { return box.Inspect().Conditions[0].Reason == engine.ReasonUnresponsive })
	box.Is(engine.StateRunning)
	ready := box.Inspect().Conditions[0]
	h.Equal(t, "its readiness", ready.Status, engine.ConditionFalse)
	return ready.Message
}

func awaitResponsive(t *testing.T, box h.Sandbox) {
	t.Helper()
	h.Eventually(t, "it is reported as ready", func() bool { return box.Inspect().Conditions[0].Status == engine.ConditionTrue })
}

func TestRoughStoppedVMM(t *testing.T) {
	rough(t)
	host, neighbour := space.Host(t), smallSandbox(t, space)
	box, doomed := smallSandbox(t, space), smallSandbox(t, space)
	attached := box.Start("echo begun; until test -e go; do sleep 0.2; done; touch ended")
	attached.Expect("begun")
	host.Signal(host.VMM(box), syscall.SIGSTOP)
	host.Signal(host.VMM(doomed), syscall.SIGSTOP)

	starting, copying := box.Start("true"), h.Start(t, space.Command("cp", box.ID+":/etc/hostname", t.TempDir()))
	suspending := h.Start(t, space.Command("suspend", doomed.ID))
	h.Equal(t, "the neighbour's answer meanwhile", neighbour.Sh("echo well"), "well")
	starting.Wait().Fails(125, "not answer", "space restart")
	copying.Wait().Fails(1, "not answer", "space restart")
	suspending.Wait().Fails(1, "not answer", "space restart")
	cut := attached.Wait()
	h.Equal(t, "the code of the attached client", cut.Code, 125)
	h.Contains(t, cut.Stderr, "not answer")
	h.Contains(t, awaitUnresponsive(t, box), "space restart")
	h.Contains(t, space.Must(t, "ls"), "running (unresponsive)")
	doomed.Do("rm", "--force")

	host.Signal(host.VMM(box), syscall.SIGCONT)
	awaitResponsive(t, box)
	box.Sh("touch go")
	box.Await("test -e ended")
}

func TestRoughHungKernel(t *testing.T) {
	h.Long(t)
	rough(t)
	box := smallSandbox(t, space)
	box.Sh("echo kept > file; sync")
	// With no time set for the reboot, a kernel that has panicked spins for ever.
	space.Run(t, "exec", box.ID, "-u", "root", "--", "sh", "-c", "echo 0 > /proc/sys/kernel/panic; echo c > /proc/sysrq-trigger").
		Fails(125, "not answer", "space restart")
	awaitUnresponsive(t, box)
	space.Run(t, "snapshot", "create", box.ID).Fails(1, "not answer")
	box.Do("restart")
	awaitResponsive(t, box)
	h.Equal(t, "the file", box.Sh("cat file"), "kept")
}

func TestRoughGuestThatComesBackFromAFailedPause(t *testing.T) {
	h.Long(t)
	rough(t)
	host, box := space.Host(t), smallSandbox(t, space)
	box.Spawn("until test -e go; do sleep 0.2; done; touch ended")
	host.Signal(host.VMM(box), syscall.SIGSTOP)
	space.Run(t, "pause", box.ID).Fails(1, "not answer")
	awaitUnresponsive(t, box)
	host.Signal(host.VMM(box), syscall.SIGCONT)
	awaitResponsive(t, box)
	box.Sh("touch go")
	box.Await("test -e ended")
}

func TestRoughDownPassesStoppedVMMs(t *testing.T) {
	h.Long(t)
	rough(t)
	own := suite.OwnEngine(t, "stopped")
	host := own.Host(t)
	own.Up(t)
	box, waking, neighbour := own.Create(t), own.Create(t), own.Create(t)
	box.Sh("echo kept > file; sync")
	neighbour.Count(1, 1)
	host.Signal(host.VMM(box), syscall.SIGSTOP)
	// A wake cannot be canceled half way, and locks its sandbox until it ends.
	waking.Do("pause")
	host.Signal(host.VMM(waking), syscall.SIGSTOP)
	h.Start(t, own.Command("wake", waking.ID))
	waking.Becomes(engine.StateResuming)
	own.Must(t, "down")
	host.AwaitRelease()

	own.Up(t)
	neighbour.Count(1, 2)
	h.Equal(t, "the file", box.Sh("cat file"), "kept")
	assertLostItsProcesses(t, box, "not answer")
	waking.Becomes(engine.StateFailed)
}

func TestRoughHungBuild(t *testing.T) {
	h.Long(t)
	rough(t)
	const hang = "echo 0 > /proc/sys/kernel/panic; echo c > /proc/sysrq-trigger"
	newProject(t, projectFiles{"Dockerfile": "FROM base\nUSER root\nRUN " + hang + "\n"}).start().Wait().Fails(1, "hung")
}
