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
		if one.Release != "" { // a blank boot snapshot counts as runtime
			v.add(kind, string(one.Release), one.Dir)
		}
	}
}

// addEntries takes a folder whose entries are named by id, with or without an extension.
func (v *inventory) addEntries(kind engine.UsageKind, dir string) {
	entries, _ := os.ReadDir(dir) // whatever is missed counts as runtime
	for _, entry := range entries {
		if id, _, _ := strings.Cut(entry.Name(), "."); id != "" {
			v.add(kind, id, filepath.Join(dir, entry.Name()))
		}
	}
}

func (a storageAPI) Usage(ctx context.Context) (engine.WorkerUsage, error) {
	all := inventory{index: map[engine.UsageItem]int{}}
	all.addReleases(engine.UsageTemplate, a.deps.BootSnapshots.Images())
	all.addReleases(engine.UsageShape, a.deps.BootSnapshots.BootSnapshots())
	all.addEntries(engine.UsageSandbox, a.layout.sandboxes())
	for _, s := range a.all() {
		if m := s.Machine(); m != nil { // its folder has the memory file that the sandbox was woken from
			all.add(engine.UsageSandbox, string(s.ID), filepath.Join(a.layout.machines(), string(m.ID())))
		}
	}
	all.addEntries(engine.UsageSnapshot, a.layout.snapshots())
	all.addEntries(engine.UsageVolume, a.layout.volumes())
	all.addEntries(engine.UsageDeleted, a.layout.deleted())
	all.addEntries(engine.UsageBuildCache, a.buildCachesDir)
	all.add(engine.UsageRuntime, string(a.deps.WorkerID), a.layout.pool().Dir())
	bytes, err := disk.UsageByOwner(ctx, all.paths)
	if err != nil {
		return engine.WorkerUsage{}, err
	}
	freeMiB, err := a.deps.Capacity.Disk.FreeMiB()
	usage := engine.WorkerUsage{Worker: a.deps.WorkerID, FreeBytes: int64(freeMiB) << 20, Items: all.items}
	for i, share := range bytes {
		usage.Items[i].Bytes, usage.UsedBytes = share, usage.UsedBytes+share
	}
	return usage, err
}
