package build

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"example.com/space/engine/internal/worker/build/steps"
	"example.com/space/engine/internal/worker/disk"
	"example.com/space/engine/internal/workerapi"
)

// Limits on each scope's caches, and on the logs of all builds. The least recently used entries are evicted first.
var (
	// Step results are limited by count and not by size, since they share most of their blocks.
	resultsBound = bound{entries: 1000}
	imagesBound  = bound{bytes: 20 << 30}
	contentBound = bound{bytes: 20 << 30, entries: 1_000_000}
	logsBound    = bound{bytes: 512 << 20, entries: 500}
)

// lowDiskMiB is the free disk space, above the reserve, below which the caches are evicted.
const lowDiskMiB = 2048

// bound limits a cache. A field that is zero means no limit.
type bound struct {
	entries int
	bytes   int64
}

// entry is a file or folder that can be evicted.
type entry struct {
	path  string
	used  time.Time
	bytes int64
	// pinnedIn is set for uploaded content, which is kept while a build of that scope may have listed it.
	pinnedIn scope
}

func newestFirst(entries []entry) []entry {
	slices.SortFunc(entries, func(a, b entry) int { return b.used.Compare(a.used) })
	return entries
}

// excess returns the oldest entries, which must go for the rest to be within the bound.
func (b bound) excess(entries []entry) []entry {
	var bytes int64
	for i, e := range newestFirst(entries) {
		if bytes += e.bytes; b.entries > 0 && i >= b.entries || b.bytes > 0 && bytes > b.bytes {
			return entries[i:]
		}
	}
	return nil
}

// filesIn lists a folder. It skips the entries that it cannot read, so those are not evicted.
func filesIn(dir string, pinnedIn scope) []entry {
	children, _ := os.ReadDir(dir)
	var entries []entry
	for _, child := range children {
		if info, err := child.Info(); err == nil {
			entries = append(entries,
				entry{path: filepath.Join(dir, child.Name()), used: info.ModTime(), bytes: info.Size(), pinnedIn: pinnedIn})
		}
	}
	return entries
}

func (s scope) results() []entry {
	listed, _ := steps.Entries(s.steps())
	var entries []entry
	for _, result := range listed {
		entries = append(entries, entry{path: result.Path, used: result.Used})
	}
	return entries
}

// packedImages have no size of their own, since they are links to step results.
func (s scope) packedImages() []entry {
	entries := filesIn(string(s.packed()), "")
	for i := range entries {
		entries[i].bytes = 0
	}
	return entries
}

func (s scope) files() []entry {
	return slices.Concat(filesIn(s.images(), ""), filesIn(string(s.content()), s))
}

func (s *Service) scopes() []scope {
	var scopes []scope
	for _, dir := range filesIn(s.CachesDir(), "") {
		scopes = append(scopes, scope(dir.path))
	}
	return scopes
}

func (s *Service) requestEviction() {
	select {
	case s.evictionDue <- struct{}{}:
	default:
	}
}

func (s *Service) enforceBounds() {
	excess := logsBound.excess(filesIn(s.logsDir(), ""))
	for _, cache := range s.scopes() {
		excess = slices.Concat(excess,
			resultsBound.excess(cache.results()), resultsBound.excess(cache.packedImages()),
			imagesBound.excess(filesIn(cache.images(), "")), contentBound.excess(filesIn(string(cache.content()), cache)))
	}
	s.evictOrWarn(excess)
	s.freeDiskSpace()
}

// freeDiskSpace evicts the oldest quarter of each cache if disk space is low. It does not wait to see whether that was
// enough, since btrfs takes minutes to give blocks back to the disk under it.
func (s *Service) freeDiskSpace() {
	if free, err := s.config.FreeDiskMiB(); err != nil || free >= lowDiskMiB {
		return
	}
	s.forgetFailures(func(*failure) bool { return true })
	for _, cache := range s.scopes() {
		for _, entries := range [][]entry{cache.results(), cache.packedImages(), cache.files()} {
			s.evictOrWarn(newestFirst(entries)[len(entries)*3/4:])
		}
	}
}

func (s *Service) evictOrWarn(entries []entry) {
	if _, err := s.evict(entries); err != nil {
		s.config.Log.Warn("cannot evict from the build cache", "error", err)
	}
}

// evict returns the bytes of the files that it removed.
func (s *Service) evict(entries []entry) (freed int64, err error) {
	for _, e := range entries {
		removed, failure := s.remove(e)
		if failure != nil {
			err = failure
		} else if removed {
			freed += e.bytes
		}
	}
	return freed, err
}

func (s *Service) remove(e entry) (bool, error) {
	if e.pinnedIn != "" {
		s.evicting.Lock()
		defer s.evicting.Unlock()
		info, err := os.Stat(e.path)
		if errors.Is(err, fs.ErrNotExist) || err == nil && s.mayBeListed(e.pinnedIn, info.ModTime()) {
			return false, nil
		}
	}
	return true, os.RemoveAll(e.path)
}

// mayBeListed reports whether content was used since an unfinished build was created.
func (s *Service) mayBeListed(cache scope, used time.Time) bool {
	const slack = time.Second // files are stamped by a coarser clock
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, b := range s.builds {
		if b.cache == cache && !isClosed(b.cleared) && used.After(b.created.Add(-slack)) {
			return true
		}
	}
	return false
}

// Prune implements workerapi.Builder.
func (s *Service) Prune(_ context.Context, spec workerapi.PruneSpec) (freed int64, err error) {
	if len(spec.Releases) > 0 {
		if freed, err = s.config.BootSnapshots.Drop(spec.Releases); err != nil {
			return freed, err
		}
	}
	if spec.Cache == "" {
		return freed, nil
	}
	cache, err := s.scope(spec.Cache)
	if err != nil {
		return freed, err
	}
	s.forgetFailures(func(f *failure) bool { return f.build.cache == cache })
	results := append(cache.results(), cache.packedImages()...)
	var images []string
	for _, result := range results {
		images = append(images, result.path)
	}
	freed += disk.Usage(images...)
	evicted, err := s.evict(append(results, cache.files()...))
	return freed + evicted, err
}
