package sandbox

import (
	"cmp"
	"context"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/workerapi"
)

// updateTimeout keeps a guest that does not answer from holding the sandbox's lock.
const updateTimeout = 20 * time.Second

// Update renames a running sandbox, and grows its disk.
func (l *Locked) Update(ctx context.Context, update workerapi.LiveUpdate) error {
	if err := l.checkLive(); err != nil {
		return err
	}
	if err := l.Machine().GrowDisk(ctx, update.DiskMiB); err != nil {
		return err
	}
	err := l.update(func(r *Record) {
		r.Spec.Name, r.Spec.Resources.DiskMiB = cmp.Or(update.Name, r.Spec.Name), max(update.DiskMiB, r.Spec.Resources.DiskMiB)
	})
	if err != nil {
		return err
	}
	return l.sendIdentity(ctx)
}

// checkLive fails unless the guest runs and answers.
func (l *vmControl) checkLive() error {
	if record := l.Record(); record.Phase != workerapi.PhaseRunning || record.Frozen || l.Machine() == nil {
		return engine.Errorf(engine.CodeFailedPrecondition, "sandbox %s is not running", l.ID)
	}
	return l.unresponsive(l.Machine())
}

// sendIdentity gives a running guest the name, variables and disk size in its record.
func (l *vmControl) sendIdentity(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, updateTimeout)
	defer cancel()
	return l.Machine().Reidentify(ctx, identityOf(l.Record().Spec))
}
