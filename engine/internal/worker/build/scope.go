package build

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"

	"example.com/space/engine"
	"example.com/space/engine/internal/workerapi"
	"example.com/space/engine/lib/durable"
)

const rootfsRecordFormat = 1

// scope is the folder of one organization's caches.
type scope string

var scopeName = regexp.MustCompile(`^[\w-]+$`)

func (s *Service) scope(name workerapi.CacheScope) (scope, error) {
	if !scopeName.MatchString(string(name)) {
		return "", invalid("%.80q cannot name a build cache", name)
	}
	return scope(filepath.Join(s.CachesDir(), string(name))), nil
}

func (s scope) steps() string         { return string(s) }
func (s scope) images() string        { return filepath.Join(string(s), "images") }
func (s scope) content() contentStore { return contentStore(filepath.Join(string(s), "content")) }

// packed is the folder that records, for each step result, the compressed root filesystem that was made from it.
func (s scope) packed() string { return filepath.Join(string(s), "packed") }

func (s scope) makeDirs() error {
	return errors.Join(os.MkdirAll(string(s.content()), 0o700), os.MkdirAll(s.packed(), 0o700))
}

func (s scope) cachedRootfs(files string) (engine.Rootfs, error) {
	path := filepath.Join(s.packed(), files)
	_ = touch(path) // at worst it is evicted early
	return durable.ReadRecord[engine.Rootfs](path, rootfsRecordFormat)
}

func (s scope) cacheRootfs(files string, rootfs engine.Rootfs) {
	_ = durable.WriteRecord(filepath.Join(s.packed(), files), rootfsRecordFormat, rootfs) // without it the work is only repeated
}
