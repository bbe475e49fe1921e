package bootsnapshot

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/worker/disk"
	"example.com/space/engine/lib/durable"
)

// Limits on unused boot snapshots and images. An evicted one is rebuilt or fetched again at its next use.
const (
	maxIdle           = 7 * 24 * time.Hour
	keptBootSnapshots = 32
	keptImages        = 64
	// minIdle keeps low disk space from evicting what is in steady use. It also protects callers that hold a path from
	// Image.
	minIdle = 10 * time.Minute
)

// Stored is the folder of a boot snapshot, or of a template's image.
type Stored struct {
	Release engine.Digest
	Dir     string

	used   time.Time
	needed bool
}

// Images lists the templates' images.
func (s *Store) Images() (images []Stored) {
	for _, release := range s.Templates() {
		images = append(images, Stored{Release: release, Dir: s.templateDir(release), used: lastUse(s.templateDir(release))})
	}
	return images
}

// BootSnapshots lists the complete boot snapshots.
func (s *Store) BootSnapshots() (bootSnapshots []Stored) {
	entries, _ := os.ReadDir(s.dir) // a folder that cannot be listed is not evicted
	for _, entry := range entries {
		dir := filepath.Join(s.dir, entry.Name())
		if key, err := durable.ReadRecord[Key](filepath.Join(dir, recordFile), recordFormat); err == nil && filepath.Ext(dir) == "" {
			bootSnapshots = append(bootSnapshots, Stored{Release: key.Template, Dir: dir, used: lastUse(dir)})
		}
	}
	return bootSnapshots
}

func lastUse(dir string) time.Time {
	if info, err := os.Stat(dir); err == nil {
		return info.ModTime()
	}
	return time.Time{}
}

// use keeps a folder, which need not exist yet, from eviction until done is called.
func (s *Store) use(dir string) (done func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.users[dir]++
	return func() {
		_ = os.Chtimes(dir, time.Time{}, time.Now()) // at worst it is evicted early
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.users[dir]--; s.users[dir] == 0 {
			delete(s.users, dir)
		}
	}
}

// markNeeded lists the boot snapshots, and marks those that are wanted or whose memory file a VM or a capture still
// links to.
func (s *Store) markNeeded(wanted []Key) []Stored {
	bootSnapshots := s.BootSnapshots()
	for i, bootSnapshot := range bootSnapshots {
		memory, err := os.Stat(filepath.Join(bootSnapshot.Dir, memoryFile))
		bootSnapshots[i].needed = err == nil && memory.Sys().(*syscall.Stat_t).Nlink > 1 ||
			slices.ContainsFunc(wanted, func(key Key) bool { return s.bootSnapshotDir(key) == bootSnapshot.Dir })
	}
	return bootSnapshots
}

// Evict removes the boot snapshots and images that have long been unused, or are over the count limit. With lowDisk, it
// also removes the oldest of each.
func (s *Store) Evict(wanted []Key, lowDisk bool) error {
	if s.current.Load() == nil {
		return nil
	}
	_, bootSnapshotsErr := s.remove(excess(s.markNeeded(wanted), keptBootSnapshots, lowDisk, time.Now()))
	images, bootSnapshots := s.Images(), s.BootSnapshots()
	for i, image := range images {
		// A boot snapshot's disk shares the image's blocks, so removing only the image would free almost nothing.
		images[i].needed = slices.ContainsFunc(bootSnapshots, func(one Stored) bool { return one.Release == image.Release }) ||
			slices.ContainsFunc(wanted, func(key Key) bool { return key.Template == image.Release })
	}
	_, imagesErr := s.remove(excess(images, keptImages, lowDisk, time.Now()))
	return errors.Join(bootSnapshotsErr, imagesErr)
}

// DropUnused removes every boot snapshot that nothing needs, and estimates the bytes freed.
func (s *Store) DropUnused(wanted []Key) (freed int64, err error) {
	if s.current.Load() == nil {
		return 0, nil
	}
	return s.remove(slices.DeleteFunc(s.markNeeded(wanted), func(bootSnapshot Stored) bool { return bootSnapshot.needed }))
}

// excess chooses what to evict, oldest first.
func excess(all []Stored, most int, lowDisk bool, now time.Time) (chosen []Stored) {
	for _, one := range slices.SortedFunc(slices.Values(all), func(a, b Stored) int { return a.used.Compare(b.used) }) {
		unused := now.Sub(one.used)
		if !one.needed && unused > minIdle && (unused > maxIdle || len(all)-len(chosen) > most || lowDisk && len(chosen) == 0) {
			chosen = append(chosen, one)
		}
	}
	return chosen
}

func (s *Store) remove(chosen []Stored) (freed int64, err error) {
	for _, one := range chosen {
		// Blocks that the folder shares with an image are not freed.
		exclusive := disk.Usage(s.templateDir(one.Release), one.Dir) - disk.Usage(s.templateDir(one.Release))
		trash, failure := s.renameIfUnused(one)
		if trash != "" {
			freed, failure = freed+exclusive, os.RemoveAll(trash)
		}
		err = errors.Join(err, failure)
	}
	return freed, err
}

// renameIfUnused renames a folder for removal, unless it is in use or has been used since it was listed.
func (s *Store) renameIfUnused(one Stored) (trash string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.users[one.Dir] > 0 || !lastUse(one.Dir).Equal(one.used) {
		return "", nil
	}
	trash = one.Dir + ".evicted"
	if err := errors.Join(os.RemoveAll(trash), os.Rename(one.Dir, trash)); err != nil {
		return "", err
	}
	return trash, nil
}
