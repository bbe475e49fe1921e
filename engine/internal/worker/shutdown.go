package worker

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"example.com/space/engine"
	"example.com/space/engine/internal/worker/capacity"
	"example.com/space/engine/internal/worker/sandbox"
)

// PrepareShutdown makes sure that Shutdown will lose no writes. If it fails, the worker and its sandboxes are unchanged.
// Otherwise Shutdown must follow, since guests may be left frozen.
func (w *Worker) PrepareShutdown(ctx context.Context) (err error) {
	// A suspend may write a guest's memory twice: its page cache to its disk, and then all of it to a capture.
	// Unless all of that fits, every guest is flushed first, so that no capture takes the space of another's writes.
	neededMiB := 0
	for _, s := range w.all() {
		if s.Machine() != nil {
			neededMiB += s.OwnMemoryMiB() + s.CaptureMiB() + capacity.CaptureOverheadMiB
		}
	}
	var frozen []engine.SandboxID
	for _, s := range w.all() {
		if err == nil {
			err = w.ifKnown(ctx, s.ID, func(l *sandbox.Locked) error {
				flushed, err := l.FlushIfDiskLow(ctx, neededMiB)
				if flushed {
					frozen = append(frozen, l.ID)
				}
				return err
			})
		}
	}
	if err != nil {
		for _, id := range frozen {
			err = errors.Join(err, w.ifKnown(context.WithoutCancel(ctx), id, func(l *sandbox.Locked) error {
				if l.Machine() == nil {
					return nil
				}
				return l.Thaw(ctx)
			}))
		}
	}
	return err
}

// Shutdown suspends every sandbox, and leaves no process, cgroup or mount.
func (w *Worker) Shutdown(ctx context.Context) error {
	w.deps.Closing.Store(true)
	var stopping errgroup.Group
	stopping.SetLimit(8)
	for _, s := range w.all() {
		stopping.Go(func() error {
			// The remaining sandboxes must be stopped even after ctx has ended.
			return w.ifKnown(context.WithoutCancel(ctx), s.ID, func(l *sandbox.Locked) error { return l.SuspendForShutdown(ctx) })
		})
	}
	return errors.Join(stopping.Wait(), w.Close(), Clean(ctx, w.layout.dataDir))
}
