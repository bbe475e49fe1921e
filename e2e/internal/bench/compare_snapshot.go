package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"example.com/space/engine"
)

// heap is a Perl expression for the first of a process's 256 MiB. The others derive from it.
type heap string

// runsc compresses its checkpoints and does not sync them, so its time depends on what the heap holds. A snapshot is
// synced and not compressed. Each row therefore runs at both extremes.
const (
	randomHeap  heap = `pack "N*", map { rand 2**32 } 1..2**18`
	uniformHeap heap = `"\0" x 2**20`
)

func (h heap) program() string {
	return `$first = ` + string(h) + `; push @heap, $first ^ chr($_ % 255 + 1) x 2**20 for 1..256;` +
		`$| = 1; print "ready\n"; sleep`
}

func init() {
	registerSnapshots("", "256 MiB of random bytes", randomHeap)
	registerSnapshots("-uniform", "256 MiB of repeated bytes", uniformHeap)
	bounds["snapshot-disk"] = (*rig).snapshotFootprint
}

func registerSnapshots(suffix, content string, h heap) {
	type measure func(*heapRig, context.Context) (sample, error)
	row := func(name, title string, target float64, ourName string, ours measure, peerAction string, peer measure) {
		register(name+suffix, comparison{
			title: fmt.Sprintf("%s, of a process with %s", title, content), target: target, maxRounds: 10,
			contenders: func(ctx context.Context, r *rig) ([]contender, error) {
				runsc, err := r.ociRuntime(ctx, "runsc", []string{"--network=none"}, "/usr/bin/perl", "-e", h.program())
				with := &heapRig{rig: r, heap: h, runsc: runsc}
				return []contender{
					{name: ourName, take: func(ctx context.Context) (sample, error) { return ours(with, ctx) }},
					{name: runsc.name(peerAction), take: func(ctx context.Context) (sample, error) { return peer(with, ctx) }},
				}, err
			},
		})
	}
	row("snapshot", "The first snapshot", 0.5,
		"space snapshot create", (*heapRig).firstSnapshot, "checkpoint", (*heapRig).checkpoint)
	row("snapshot-next", "The next snapshot, with nothing changed", 0.2,
		"space snapshot create", (*heapRig).nextSnapshot, "checkpoint", (*heapRig).checkpoint)
	row("rollback", "The first rollback to a snapshot, and a command", 0.7,
		"space rollback and exec", (*heapRig).rollback, "restore and exec", (*heapRig).restore)
}

// heapRig runs the same process in a new sandbox or container for each sample.
type heapRig struct {
	*rig
	heap  heap
	runsc ociRuntime
}

// withSandbox calls use once the process has filled its heap, and then deletes the sandbox and its snapshots.
func (r *heapRig) withSandbox(ctx context.Context, use func(engine.SandboxID) error) (err error) {
	sandbox, err := r.idleSandbox(ctx, engine.Resources{})
	if err != nil {
		return err
	}
	defer r.remove(ctx, &err, sandbox)
	if err := r.run(ctx, sandbox, "sh", "-c", `(perl -e "$0" 2>&1 &) | grep -qx ready`, r.heap.program()); err != nil {
		return err
	}
	err = use(sandbox)
	snapshots, listErr := r.api.Snapshots(ctx, sandbox)
	for _, snapshot := range snapshots {
		err = errors.Join(err, r.api.DeleteSnapshot(ctx, snapshot.ID))
	}
	return errors.Join(err, listErr)
}

func (r *heapRig) snapshot(ctx context.Context, sandbox engine.SandboxID) (sample, error) {
	return timeProcess(r.space(ctx, "snapshot", "create", string(sandbox)))
}

// snapshotEarlier takes a snapshot that is not timed, and leaves the sandbox idle for a moment.
func (r *heapRig) snapshotEarlier(ctx context.Context, sandbox engine.SandboxID) (engine.SnapshotID, error) {
	taken, err := r.api.CreateSnapshot(ctx, sandbox, engine.CreateSnapshot{})
	if err == nil {
		_, err = r.api.Wait(ctx, taken.OperationRef)
	}
	return taken.SnapshotID, errors.Join(err, sleep(ctx, 500*time.Millisecond))
}

func (r *heapRig) firstSnapshot(ctx context.Context) (taken sample, err error) {
	err = r.withSandbox(ctx, func(sandbox engine.SandboxID) (err error) {
		taken, err = r.snapshot(ctx, sandbox)
		return err
	})
	return taken, err
}

func (r *heapRig) nextSnapshot(ctx context.Context) (taken sample, err error) {
	err = r.withSandbox(ctx, func(sandbox engine.SandboxID) (err error) {
		if _, err = r.snapshotEarlier(ctx, sandbox); err == nil {
			taken, err = r.snapshot(ctx, sandbox)
		}
		return err
	})
	return taken, err
}

func (r *heapRig) rollback(ctx context.Context) (taken sample, err error) {
	err = r.withSandbox(ctx, func(sandbox engine.SandboxID) error {
		snapshot, err := r.snapshotEarlier(ctx, sandbox)
		if err != nil {
			return err
		}
		back, backErr := timeProcess(r.space(ctx, "rollback", "--yes", string(sandbox), string(snapshot)))
		command, err := timeProcess(r.space(ctx, "exec", string(sandbox), "--", containerProgram))
		taken.took = back.took + command.took
		return errors.Join(backErr, err)
	})
	return taken, err
}

func (r *rig) snapshotFootprint(ctx context.Context) ([]Reading, error) {
	const count, changedMiB = 10, 8
	with := &heapRig{rig: r, heap: randomHeap}
	grown := func(sandbox engine.SandboxID, script string) (float64, error) {
		before, err := r.poolUsedMiB()
		for i := 0; i < count && err == nil; i++ {
			if err = r.run(ctx, sandbox, "sh", "-c", script); err == nil {
				_, err = with.snapshot(ctx, sandbox)
			}
		}
		after, afterErr := r.poolUsedMiB()
		return (after - before) / count, errors.Join(err, afterErr)
	}
	var idle, busy float64
	err := with.withSandbox(ctx, func(sandbox engine.SandboxID) (err error) {
		if _, err = with.snapshot(ctx, sandbox); err == nil {
			idle, err = grown(sandbox, "true")
		}
		if err == nil {
			busy, err = grown(sandbox, fmt.Sprintf("head -c %dM /dev/urandom >/dev/shm/noise", changedMiB))
		}
		return err
	})
	const title = "snapshot-disk: The disk that a further snapshot of a 256 MiB heap takes, after "
	return []Reading{
		{Title: title + "an empty command", Value: idle, Most: changedMiB, Unit: "MiB"},
		{Title: fmt.Sprintf("%sa command that writes %d MiB of memory", title, changedMiB), Value: busy, Most: 2 * changedMiB, Unit: "MiB"},
	}, err
}

// withCheckpoint checkpoints a new container, which ends it, and calls use with the folder of the checkpoint. It returns
// the time of the checkpoint.
func (r *heapRig) withCheckpoint(ctx context.Context, use func(image string) error) (_ sample, err error) {
	id, image := newContainerID(), filepath.Join(r.runsc.bundle, "checkpoint")
	defer func() { err = errors.Join(err, os.RemoveAll(image)) }()
	_, err = r.detach("run", id)
	if err == nil {
		err = r.awaitReady(ctx)
	}
	var taken sample
	if err == nil {
		taken, err = timeProcess(r.runsc.command("checkpoint", "--image-path", image, id))
	}
	if err := errors.Join(err, r.deleteContainer(id)); err != nil {
		return sample{}, err
	}
	return taken, use(image)
}

func (r *heapRig) checkpoint(ctx context.Context) (sample, error) {
	return r.withCheckpoint(ctx, func(string) error { return nil })
}

func (r *heapRig) restore(ctx context.Context) (taken sample, err error) {
	_, err = r.withCheckpoint(ctx, func(image string) error {
		if err := sleep(ctx, 500*time.Millisecond); err != nil {
			return err
		}
		id := newContainerID()
		restored, restoreErr := r.detach("restore", "--image-path", image, id)
		command, err := timeProcess(r.runsc.command("exec", id, containerProgram))
		taken.took = restored.took + command.took
		return errors.Join(restoreErr, err, r.deleteContainer(id))
	})
	return taken, err
}

func (r *heapRig) outputFile() string { return filepath.Join(r.runsc.bundle, "output") }

// detach times a command that leaves a container running. Its output goes to a file, as the container would hold a
// pipe open.
func (r *heapRig) detach(action string, args ...string) (sample, error) {
	output, err := os.Create(r.outputFile())
	if err != nil {
		return sample{}, err
	}
	defer output.Close()
	cmd := r.runsc.command(append([]string{action, "--detach", "--bundle", r.runsc.bundle}, args...)...)
	cmd.Stdout, cmd.Stderr = output, output
	start := time.Now()
	if err := cmd.Run(); err != nil {
		printed, _ := os.ReadFile(r.outputFile()) // it only adds detail
		return sample{}, fmt.Errorf("%s: %w: %s", cmd, err, bytes.TrimSpace(printed))
	}
	return sample{took: time.Since(start)}, nil
}

func (r *heapRig) awaitReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, time.Minute, errors.New("the container did not fill its heap"))
	defer cancel()
	for {
		switch output, err := os.ReadFile(r.outputFile()); {
		case err != nil || string(output) == "ready\n":
			return err
		case sleep(ctx, 20*time.Millisecond) != nil:
			return fmt.Errorf("%w: %s", context.Cause(ctx), output)
		}
	}
}

func (r *heapRig) deleteContainer(id string) error {
	_, err := timeProcess(r.runsc.command("delete", "--force", id))
	return err
}
