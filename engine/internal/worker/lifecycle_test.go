package worker

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/worker/capture"
	"example.com/space/engine/internal/worker/delta"
	"example.com/space/engine/internal/worker/disk"
	"example.com/space/engine/internal/worker/sandbox"
	"example.com/space/engine/internal/worker/vmm"
	"example.com/space/engine/internal/workerapi"
)

func TestLifecycle(t *testing.T) {
	for _, name := range []engine.VMMName{engine.VMMQEMU, engine.VMMFirecracker} {
		t.Run(string(name), func(t *testing.T) {
			r := newRig(t, name)
			t.Run("sleep", r.testSleep)
			t.Run("interrupted", r.testInterruptedSteps)
			t.Run("output", r.testOutput)
			t.Run("branches", r.testBranches)
			t.Run("repeated snapshots", r.testRepeatedSnapshots)
			t.Run("move", r.testMove)
			t.Run("boots", r.testBoots)
			t.Run("volumes", r.testVolumes)
			t.Run("stats", r.testStats)
		})
	}
}

func (r *rig) testSleep(t *testing.T) {
	b := r.create(t)
	_, attached := b.startCounter()
	idle := b.step()
	idle.IdleSince = b.inner().LastActive()
	if err := r.Pause(t.Context(), idle); !workerapi.ErrActive.In(err) {
		t.Fatalf("an idle pause with a reader attached gave %v", err)
	}
	must(t, attached.Close())
	idle.IdleSince = b.inner().LastActive()
	must(t, r.Pause(t.Context(), idle))
	r.restart(t)
	if report := b.expectPhase(workerapi.PhasePaused); !report.LastActive.Equal(idle.IdleSince) {
		t.Errorf("a restart moved the last activity from %v to %v", idle.IdleSince, report.LastActive)
	}
	if _, err := r.DialGuest(t.Context(), b.spec.ID); !workerapi.ErrAsleep.In(err) {
		t.Fatalf("a call to a paused guest gave %v", err)
	}
	b.wake()
	b.expectCount(1)

	b.pause()
	if first, again := b.suspend(), b.suspend(); first.Shared == nil || *first.Shared != *again.Shared {
		t.Errorf("a suspend gave %+v, and its repetition %+v", first, again)
	}
	if machines, _ := os.ReadDir(r.layout.machines()); len(machines) > 0 {
		t.Errorf("a suspended sandbox left %v", machines)
	}
	b.wake()
	b.expectCount(2)

	lastActive := b.inner().LastActive()
	must(t, r.Shutdown(t.Context()))
	r.reopen(t)
	b.expectPhase(workerapi.PhaseSuspended)
	if report := b.wake(); report.Lost != nil || !report.LastActive.Equal(lastActive) {
		t.Errorf("after a shutdown the sandbox is %+v, and was last active at %v", report, lastActive)
	}
	b.expectCount(3)

	suspended := make(chan error)
	go func() {
		_, err := r.Suspend(t.Context(), b.step())
		suspended <- err
	}()
	for s := b.inner(); s.Record().Phase == workerapi.PhaseRunning && !s.Record().Frozen; {
		time.Sleep(time.Millisecond)
	}
	must(t, r.Delete(t.Context(), b.spec.ID))
	<-suspended
	if sandbox.Exists(filepath.Join(r.layout.sandboxes(), string(b.spec.ID))) {
		t.Error("a delete during a suspend left the sandbox's files")
	}
}

// testInterruptedSteps does the first part of an operation, and leaves the rest to the next worker.
func (r *rig) testInterruptedSteps(t *testing.T) {
	b, ctx := r.create(t), t.Context()
	b.startCounter()
	captureInto := func(dir string) {
		b.locked(func(l *sandbox.Locked) error {
			return errors.Join(l.Freeze(ctx, true), l.Capture(ctx, dir, false, vmm.AlreadyPaused))
		})
	}
	captureInto(b.inner().CaptureDir() + sandbox.StagedExt)
	r.restart(t)
	b.expectCount(1)

	captureInto(b.inner().CaptureDir())
	r.restart(t)
	b.expectPhase(workerapi.PhaseSuspended)

	saved, err := capture.Open(b.inner().CaptureDir())
	must(t, err)
	vm, err := r.deps.RestoreVM(ctx, saved, nil)
	must(t, err)
	b.locked(func(l *sandbox.Locked) error {
		return l.CommitRestored(b.next(workerapi.Source{}), vm, func() error { return nil })
	})
	vm.Detach()
	r.restart(t)
	b.expectCount(2)
}

func (r *rig) testOutput(t *testing.T) {
	const lines = 2_000_000 // more than the owner's lead and the agent's window together
	b := r.create(t)
	id, output := b.launch(fmt.Sprintf("seq %d", lines))
	want := sha256.New()
	for i := range lines {
		fmt.Fprintln(want, i+1)
	}
	expectAll := func(output workerapi.Output) {
		t.Helper()
		text, _, err := drain(output)
		if got := sha256.Sum256([]byte(text)); err != nil || string(got[:]) != string(want.Sum(nil)) {
			t.Errorf("the output has %d lines (%v), want 1 to %d", strings.Count(text, "\n"), err, lines)
		}
	}
	_, err := output.Next()
	must(t, err)
	b.pause()
	b.wake()
	b.suspend()
	b.wake()
	child := r.plan(t)
	child.spec.From = b.snapshot(true)
	must(t, child.restore(child.spec))
	expectAll(output)
	expectAll(child.attach(id, 0))
}

func (r *rig) testBranches(t *testing.T) {
	parent := r.create(t)
	counter, attached := parent.startCounter()
	parent.expectCount(1)
	named := parent.snapshot(false)
	parent.run("touch /later")
	parent.expectCount(2)

	fork := parent.snapshot(true)
	children := []*box{r.plan(t), r.plan(t)}
	var making errgroup.Group
	for _, child := range children {
		child.spec.From = fork
		making.Go(func() error { return child.restore(child.spec) })
	}
	must(t, making.Wait(), r.DeleteSnapshot(t.Context(), fork.Snapshot))

	must(t, parent.restore(parent.next(named)))
	if text, exit, err := drain(attached); text != "1\n2\n" || !strings.Contains(exit.Message, "rolled back") {
		t.Errorf("across a rollback a reader got %q, %+v and %v", text, exit, err)
	}
	parent.run("test ! -e /later")
	parent.expectCount(2)

	spoil(t, filepath.Join(r.snapshots.dir(named.Snapshot, false), "state"))
	if err := parent.restore(parent.next(named)); engine.CodeOf(err) != engine.CodeFailedPrecondition {
		t.Errorf("a rollback to a damaged snapshot gave %v", err)
	}
	parent.expectCount(3)

	const identity = "hostname; cat /etc/machine-id; head -c8 /dev/urandom | od -An -tx8"
	seen := parent.run(identity)
	must(t, r.Delete(t.Context(), parent.spec.ID))
	for _, child := range children {
		child.expectCount(3)
		own := child.run(identity)
		for _, part := range strings.Fields(own) {
			if strings.Contains(seen, part) {
				t.Errorf("a child has %q, as another sandbox does", part)
			}
		}
		seen += own
		must(t, r.Signal(t.Context(), workerapi.ProcessRef{Sandbox: child.spec.ID, Process: counter}, engine.SignalKill))
		if text, _, err := drain(child.attach(counter, 0)); text != "1\n2\n3\n" {
			t.Errorf("an inherited process wrote %q (%v)", text, err)
		}
	}
}

func (r *rig) testRepeatedSnapshots(t *testing.T) {
	const heap = 48 << 20
	b := r.create(t)
	sum := b.run(fmt.Sprintf("head -c %d /dev/urandom >/dev/shm/heap; cksum /dev/shm/heap", heap))
	taken := []workerapi.Source{b.snapshot(false)}
	memoryOf := func(from workerapi.Source) string {
		return filepath.Join(r.snapshots.dir(from.Snapshot, false), "memory")
	}
	store := string(r.config.Blobs.(blob.Folder))
	expectSmall := func(after string) {
		t.Helper()
		stored := disk.Usage(store)
		taken = append(taken, b.snapshot(false))
		if added := disk.Usage(store) - stored; added > heap/2 {
			t.Errorf("a snapshot after %s adds %d bytes to the shared store", after, added)
		}
		pair := delta.Pair{File: memoryOf(taken[len(taken)-1]), Base: memoryOf(taken[len(taken)-2])}
		if own, err := pair.Estimate(t.Context()); err != nil || own > heap/2 {
			t.Errorf("a snapshot after %s has %d bytes of memory of its own (%v)", after, own, err)
		}
	}
	expectSmall("another")
	b.snapshot(true)
	expectSmall("a fork")
	r.restart(t)
	expectSmall("a restart of the worker")
	must(t, b.restore(b.next(taken[len(taken)-1])))
	expectSmall("a rollback")
	for _, earlier := range taken[:len(taken)-1] {
		must(t, r.DeleteSnapshot(t.Context(), earlier.Snapshot), r.config.Blobs.DeletePrefix(t.Context(), blob.Prefix(earlier.Shared.Prefix)))
	}
	last := taken[len(taken)-1]
	must(t, b.restore(b.next(last)))
	b.expect("cksum /dev/shm/heap", sum)

	must(t, r.DeleteSnapshot(t.Context(), last.Snapshot), b.restore(b.next(last))) // from the shared store
	b.expect("cksum /dev/shm/heap", sum)
}

func (r *rig) testMove(t *testing.T) {
	other := r.peer(t)
	b := r.create(t)
	counter, attached := b.startCounter()
	b.expectCount(1)
	moveTo := func(target *rig) {
		from := workerapi.Source{Shared: b.suspend().Shared}
		b.rig = target
		_, err := target.Wake(t.Context(), b.next(from))
		must(t, err)
	}
	moveTo(other)
	b.expectCount(2)
	moveTo(r) // which still has the older copy
	b.expectCount(3)
	_, last, err := drain(attached)
	if engine.CodeOf(err) != engine.CodeServiceUnavailable {
		t.Errorf("the reader of a sandbox that moved got %v", err)
	}
	must(t, other.Evict(t.Context(), b.step()), r.Evict(t.Context(), b.step()))
	if len(other.all()) > 0 {
		t.Error("the old worker kept its copy")
	}
	must(t, r.Signal(t.Context(), workerapi.ProcessRef{Sandbox: b.spec.ID, Process: counter}, engine.SignalKill))
	if text, _, err := drain(b.attach(counter, last.Seq)); !strings.HasSuffix(text, "2\n3\n") {
		t.Errorf("after two moves the reader got %q (%v)", text, err)
	}
}

func (r *rig) testBoots(t *testing.T) {
	b := r.create(t)
	b.run("echo kept >/file; touch /run/gone")
	b.suspend()
	spoil(t, filepath.Join(b.inner().CaptureDir(), "state"))
	if report := b.wake(); report.Lost == nil || !strings.Contains(report.Lost.Reason, "checksum") {
		t.Errorf("a wake with damaged memory reports %+v", report.Lost)
	}
	b.expect("test ! -e /run/gone; cat /file; touch /run/gone", "kept")

	endGuest := func(command string) {
		m := b.inner().Machine()
		b.launch(command)
		for b.inner().Machine() == m {
			time.Sleep(time.Millisecond)
		}
	}
	endGuest("reboot")
	b.expect("test ! -e /run/gone; cat /file", "kept")

	endGuest("poweroff")
	if report := b.expectPhase(workerapi.PhaseCrashed); !strings.Contains(report.Message, "powered off") {
		t.Errorf("a power-off is reported as %q", report.Message)
	}
}

func (r *rig) testVolumes(t *testing.T) {
	volume := workerapi.VolumeSpec{ID: engine.NewVolumeID(), Path: "/data", SizeMiB: engine.MinVolumeMiB, Fresh: true}
	b := r.create(t, volume)
	b.run("echo old >/data/file; echo old >/file")
	rival := r.plan(t)
	rival.spec.Volumes = []workerapi.VolumeSpec{volume}
	if err := r.Start(t.Context(), rival.spec); engine.CodeOf(err) != engine.CodeConflict {
		t.Errorf("a second sandbox with the volume gave %v", err)
	}
	child := r.plan(t)
	snapshot := b.snapshot(false)
	child.spec.From = snapshot
	must(t, child.restore(child.spec))
	child.expect("cat /data/file; echo private >/data/file", "old")
	child.suspend()
	r.restart(t)
	child.wake()
	must(t, r.Start(t.Context(), child.next(workerapi.Source{})))
	child.expect("cat /data/file", "private")

	b.suspend()
	b.wake()
	b.expect("cat /data/file; echo new >/data/file; echo new >/file", "old")
	must(t, b.restore(b.next(snapshot)))
	b.expect("cat /file /data/file", "old\nnew")
	if report := b.expectPhase(workerapi.PhaseRunning); report.Lost == nil {
		t.Error("a rollback with a volume does not say that it booted")
	}
	if err := r.DeleteVolume(t.Context(), volume.ID); engine.CodeOf(err) != engine.CodeConflict {
		t.Errorf("deleting an attached volume gave %v", err)
	}
	b.pause()
	must(t, r.Delete(t.Context(), b.spec.ID))
	image, err := r.deps.Volumes.Ensure(t.Context(), volume)
	must(t, err)
	output, err := exec.CommandContext(t.Context(), "e2fsck", "-fn", image).CombinedOutput()
	if err != nil || strings.Contains(string(output), "journal") {
		t.Errorf("the volume is not clean: %v: %s", err, output)
	}
}
