package sandbox

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"example.com/space/engine"
	"example.com/space/engine/internal/crashpoint"
	"example.com/space/engine/internal/worker/bootsnapshot"
	"example.com/space/engine/internal/worker/capacity"
	"example.com/space/engine/internal/worker/capture"
	"example.com/space/engine/internal/worker/gateway"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/worker/volume"
	"example.com/space/engine/internal/worker/warm"
)

// Deps is the services that all sandboxes of a worker share.
type Deps struct {
	WorkerID engine.WorkerID
	// Dir has a folder for each sandbox. TrashDir, on the same filesystem, has the folders that await removal.
	Dir, TrashDir string
	Log           *slog.Logger

	Machines      *machine.Host
	BootSnapshots *bootsnapshot.Store
	Pools         *warm.Pools
	Capacity      *capacity.Admission
	Gateway       *gateway.Gateway
	Volumes       *volume.Store
	Deleted       DeletedDisks
	SharedStore   capture.SharedStore
	// Share puts suspended sandboxes and snapshots in SharedStore.
	Share bool

	// ReportSoon asks for a report to the control plane.
	ReportSoon func()
	// Unregister is called, under the sandbox's lock, once a sandbox has been deleted or evicted.
	Unregister func(engine.SandboxID)
	// CheckUnattached fails if a sandbox on this worker has the volume.
	CheckUnattached func(engine.VolumeID) error

	// Closing is set once the worker refuses to start VMs, since it would no longer sync or watch them.
	Closing atomic.Bool
	// Lifetime ends when the worker closes.
	Lifetime context.Context
	// Background counts the tasks that run outside any request.
	Background sync.WaitGroup

	// firstCreates has the keys of the missing boot snapshots that a create is doing without.
	firstCreates sync.Map
}

func (d *Deps) checkOpen() error {
	if d.Closing.Load() {
		return engine.Errorf(engine.CodeServiceUnavailable, "worker %s is stopping: try again", d.WorkerID)
	}
	return nil
}

// inBackground runs a task that the current request need not wait for.
func (d *Deps) inBackground(what string, task func() error) {
	d.Background.Go(func() {
		defer d.Capacity.Disk.Freed() // most tasks remove files
		if err := task(); err != nil {
			d.Log.Warn("cannot "+what, "error", err)
		}
	})
}

// Discard moves a folder to the trash now, and removes it in the background. A missing folder is no error.
func (d *Deps) Discard(dir string) error {
	trashed := filepath.Join(d.TrashDir, rand.Text())
	if err := os.Rename(dir, trashed); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		// A full disk may refuse the rename. Removing the folder later could remove the files of a repeated create.
		return os.RemoveAll(dir)
	}
	crashpoint.At("folder in the trash")
	d.inBackground("empty the trash", func() error { return errors.Join(os.RemoveAll(trashed), d.SharedStore.DropUnusedBases()) })
	return nil
}
