package main

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/worker/bootsnapshot"
	"example.com/space/engine/internal/worker/bundle"
	"example.com/space/engine/internal/worker/vmm"
	"example.com/space/engine/lib/durable"
)

// origin is what every sample is restored from. Its files are the engine's, and are only read.
type origin struct {
	pool          string
	driver        vmm.Driver
	snapshot      vmm.Snapshot
	disk          string
	size          engine.Resources
	user, workdir string
}

func findOrigin(pool string) (origin, error) {
	dir, bootSnapshots := filepath.Join(pool, "kits"), filepath.Join(pool, "shapes")
	bundleName, err := onlyEntry(dir)
	if err != nil {
		return origin{}, err
	}
	installed, err := bundle.Dir(dir).Load(bundle.ID(bundleName))
	if err != nil {
		return origin{}, err
	}
	// The first template's boot snapshot is the one that `space up` made, of base at the default size.
	var first time.Time
	var chosen string
	var key bootsnapshot.Key
	records, err := filepath.Glob(filepath.Join(bootSnapshots, "*", "shape.json"))
	for _, record := range records {
		one, readErr := durable.ReadRecord[bootsnapshot.Key](record, 1)
		info, statErr := os.Stat(record)
		if readErr == nil && statErr == nil && !one.Blank() && (chosen == "" || info.ModTime().Before(first)) {
			first, chosen, key = info.ModTime(), filepath.Dir(record), one
		}
	}
	if chosen == "" {
		return origin{}, fmt.Errorf("%s holds no boot snapshot of a template", bootSnapshots)
	}
	file := func(name string) string { return filepath.Join(chosen, name) }
	return origin{
		pool: pool, driver: installed.Driver, size: key.Resources,
		snapshot: vmm.Snapshot{Memory: file("memory"), State: file("state")}, disk: file("disk"),
	}, err
}

// onlyEntry refuses to choose, since a wrong choice would compare unlike things.
func onlyEntry(dir string) (string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return "", err
	}
	if len(entries) != 1 {
		return "", fmt.Errorf("%s holds %d entries instead of one: use a new engine", dir, len(entries))
	}
	return entries[0].Name(), nil
}
