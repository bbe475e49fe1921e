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

// What a worker keeps of what nothing needs. A shape is made again, and an image fetched again, at its next use.
const (
	keptFor           = 7 * 24 * time.Hour
	keptBootSnapshots = 32
	keptImages        = 64
	// grace keeps a low disk from evicting what is in steady use, and covers those who hold a path from Image.
	grace = 10 * time.Minute
)

// Stored is the folder of a shape, or of a template's image.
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

// Shapes lists the shapes that are whole.
func (s *Store) BootSnapshots() (bootSnapshots []Stored) {
	entries, _ := os.ReadDir(s.dir) // what cannot be listed stays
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

// judgedShapes marks those that are wanted, or whose memory a VM or a capture still links to.
func (s *Store) judgedBootSnapshots(wanted []Key) []Stored {
	bootSnapshots := s.BootSnapshots()
	for i, bootSnapshot := range bootSnapshots {
		memory, err := os.Stat(filepath.Join(bootSnapshot.Dir, memoryFile))
		bootSnapshots[i].needed = err == nil && memory.Sys().(*syscall.Stat_t).Nlink > 1 ||
			slices.ContainsFunc(wanted, func(key Key) bool { return s.bootSnapshotDir(key) == bootSnapshot.Dir })
	}
	return bootSnapshots
}

// Evict removes the shapes and images that have long been unused, or are too many. With lowDisk, the oldest of each
// goes too.
func (s *Store) Evict(wanted []Key, lowDisk bool) error {
	if s.current.Load() == nil {
		return nil
	}
	_, bootSnapshotsErr := s.remove(excess(s.judgedBootSnapshots(wanted), keptBootSnapshots, lowDisk, time.Now()))
	images, bootSnapshots := s.Images(), s.BootSnapshots()
	for i, image := range images {
		// A shape's disk shares the image's blocks, so removing the image alone would free next to nothing.
		images[i].needed = slices.ContainsFunc(bootSnapshots, func(bootSnapshot Stored) bool { return bootSnapshot.Release == image.Release }) ||
			slices.ContainsFunc(wanted, func(key Key) bool { return key.Template == image.Release })
	}
	_, imagesErr := s.remove(excess(images, keptImages, lowDisk, time.Now()))
	return errors.Join(bootSnapshotsErr, imagesErr)
}

// DropUnused removes every shape that nothing needs, and estimates the bytes freed.
func (s *Store) DropUnused(wanted []Key) (freed int64, err error) {
	if s.current.Load() == nil {
		return 0, nil
	}
	return s.remove(slices.DeleteFunc(s.judgedBootSnapshots(wanted), func(bootSnapshot Stored) bool { return bootSnapshot.needed }))
}

// excess chooses what to evict, oldest first.
func excess(all []Stored, most int, lowDisk bool, now time.Time) (chosen []Stored) {
	for _, one := range slices.SortedFunc(slices.Values(all), func(a, b Stored) int { return a.used.Compare(b.used) }) {
		unused := now.Sub(one.used)
		if !one.needed && unused > grace && (unused > keptFor || len(all)-len(chosen) > most || lowDisk && len(chosen) == 0) {
			chosen = append(chosen, one)
		}
	}
	return chosen
}

func (s *Store) remove(chosen []Stored) (freed int64, err error) {
	for _, one := range chosen {
		// The blocks that it shares with an image stay.
		own := disk.Usage(s.templateDir(one.Release), one.Dir) - disk.Usage(s.templateDir(one.Release))
		doomed, failure := s.withdraw(one)
		if doomed != "" {
			freed, failure = freed+own, os.RemoveAll(doomed)
		}
		err = errors.Join(err, failure)
	}
	return freed, err
}

// withdraw renames a folder, unless it is in use or has been since it was listed.
func (s *Store) withdraw(one Stored) (doomed string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.users[one.Dir] > 0 || !lastUse(one.Dir).Equal(one.used) {
		return "", nil
	}
	doomed = one.Dir + ".evicted"
	if err := errors.Join(os.RemoveAll(doomed), os.Rename(one.Dir, doomed)); err != nil {
		return "", err
	}
	return doomed, nil
}
