package worker

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"example.com/space/engine"
	"example.com/space/engine/internal/worker/bootsnapshot"
	"example.com/space/engine/internal/worker/disk"
)

// inventory is the items of a pool, each with its paths.
type inventory struct {
	items []engine.UsageItem
	paths [][]string
	index map[engine.UsageItem]int
}

func (v *inventory) add(kind engine.UsageKind, id, path string) {
	item := engine.UsageItem{Kind: kind, ID: id}
	if _, known := v.index[item]; !known {
		v.index[item], v.items, v.paths = len(v.items), append(v.items, item), append(v.paths, nil)
	}
	v.paths[v.index[item]] = append(v.paths[v.index[item]], path)
}

func (v *inventory) addReleases(kind engine.UsageKind, stored []bootsnapshot.Stored) {
	for _, one := range stored {
		v.add(kind, string(one.Release), one.Dir)
	}
}

// addEntries takes a folder whose entries are named by id, with or without an extension.
func (v *inventory) addEntries(kind engine.UsageKind, dir string) {
	entries, _ := os.ReadDir(dir) // what is passed over counts as runtime
	for _, entry := range entries {
		if id, _, _ := strings.Cut(entry.Name(), "."); id != "" {
			v.add(kind, id, filepath.Join(dir, entry.Name()))
		}
	}
}

// usage measures the pool.
func (w *Worker) usage(ctx context.Context) (engine.WorkerUsage, error) {
	all := inventory{index: map[engine.UsageItem]int{}}
	all.addReleases(engine.UsageTemplate, w.bootSnapshots.Images())
	all.addReleases(engine.UsageShape, w.bootSnapshots.BootSnapshots())
	all.addEntries(engine.UsageSandbox, w.layout.sandboxes())
	for _, s := range w.all() {
		if m := s.currentMachine(); m != nil { // it holds the memory that the sandbox was woken on
			all.add(engine.UsageSandbox, string(s.id), filepath.Join(w.layout.machines(), string(m.ID())))
		}
	}
	all.addEntries(engine.UsageSnapshot, w.layout.snapshots())
	all.addEntries(engine.UsageVolume, w.layout.volumes())
	all.addEntries(engine.UsageDeleted, w.layout.deleted())
	all.addEntries(engine.UsageBuildCache, w.builds.CachesDir())
	all.add(engine.UsageRuntime, string(w.id), w.layout.pool().Dir())
	bytes, err := disk.Apportion(ctx, all.paths)
	if err != nil {
		return engine.WorkerUsage{}, err
	}
	freeMiB, err := w.freeDiskMiB()
	usage := engine.WorkerUsage{Worker: w.id, FreeBytes: int64(freeMiB) << 20, Items: all.items}
	for i, share := range bytes {
		usage.Items[i].Bytes, usage.UsedBytes = share, usage.UsedBytes+share
	}
	return usage, err
}
