package build

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"

	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/worker/delta"
	"example.com/space/engine/internal/workerapi"
)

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

// parts is the content store, for the files of exported caches.
func (s scope) parts() delta.PartStore {
	return delta.PartStore{Blobs: blob.Folder(s), Prefix: "content/"}
}

func (s scope) packed() packedIndex { return packedIndex(filepath.Join(string(s), "packed")) }

func (s scope) makeDirs() error {
	return errors.Join(os.MkdirAll(string(s.content()), 0o700), os.MkdirAll(string(s.packed()), 0o700))
}
