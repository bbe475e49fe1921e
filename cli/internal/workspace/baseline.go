package workspace

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"sync"

	"example.com/space/engine"
)

// baselineID is random, so a sandbox can name only the baselines that it has had.
type baselineID string

const firstBaseline baselineID = "first"

var randomID = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Z2-7]{26}$`) })

// baseline is the last state that the host and the sandbox had in common. It is immutable: an apply or a sync creates a
// new one on top of it.
type baseline struct {
	id    baselineID
	files tree
	// layers are the records that it is made of, without the first baseline's, newest first.
	layers []tree
}

// maxLayers bounds the records that loading a baseline reads, although live edits make one for each save.
const maxLayers = 64

// baselineRecord has what differs from the parent.
type baselineRecord struct {
	Parent baselineID
	Files  tree
}

// loadBaseline loads the baseline that a sandbox's bookmark names, or the first baseline if the host never issued that
// name.
func (s *store) loadBaseline(bookmark string) (baseline, error) {
	id := baselineID(bookmark)
	if !randomID().MatchString(bookmark) {
		id = firstBaseline
	}
	var layers []tree
	for next := id; next != ""; {
		record, err := load[baselineRecord](s.dir, string(next)+".baseline")
		if errors.Is(err, fs.ErrNotExist) && next == id && id != firstBaseline {
			return s.loadBaseline("")
		} else if err != nil {
			return baseline{}, err
		}
		layers, next = append(layers, record.Files), record.Parent
	}
	files := tree{}
	for _, layer := range slices.Backward(layers) {
		files.apply(layer)
	}
	return baseline{id: id, files: files, layers: layers[:len(layers)-1]}, nil
}

func (t tree) apply(layer tree) {
	for name, version := range layer {
		if t[name] = version; version.Kind == Absent {
			delete(t, name)
		}
	}
}

// advance saves a new baseline that has the changes, and makes base that one.
func (s *store) advance(base *baseline, changes []Change) error {
	record, below := baselineRecord{Parent: base.id, Files: tree{}}, base.layers
	if len(below) >= maxLayers {
		for _, layer := range slices.Backward(below) {
			maps.Copy(record.Files, layer)
		}
		record.Parent, below = firstBaseline, nil
	}
	for _, change := range changes {
		record.Files[change.Path] = change.New
	}
	id := baselineID(rand.Text())
	if err := save(s, string(id)+".baseline", record); err != nil {
		return err
	}
	base.files.apply(record.Files)
	base.id, base.layers = id, append([]tree{record.Files}, below...)
	return nil
}

// statCache maps each file's last stamp to its version, as git's index does, so that unchanged files are not read
// again. Losing it costs only time.
type statCache struct {
	Files map[string]statEntry
	name  string
	dirty bool
}

type statEntry struct {
	Stamp   engine.FileStamp
	Version Version
}

// These name the host's stat cache, and the one that every sandbox of the workspace starts with.
const (
	hostStatCache    = "host"
	initialStatCache = "first"
)

func (s *store) loadStatCache(name string) *statCache {
	files, err := load[map[string]statEntry](s.dir, name+".seen")
	if err != nil && name != hostStatCache {
		files, err = load[map[string]statEntry](s.dir, initialStatCache+".seen")
	}
	if err != nil {
		files = map[string]statEntry{}
	}
	return &statCache{Files: files, name: name}
}

func (s *store) saveStatCache(stats *statCache) error {
	if !stats.dirty {
		return nil
	}
	stats.dirty = false
	return save(s, stats.name+".seen", stats.Files)
}

func (s *statCache) lookUp(name string, stamp engine.FileStamp) (Version, bool) {
	last := s.Files[name]
	return last.Version, stamp.Changed != 0 && stamp == last.Stamp
}

// note records a version. The stamp must be from before the file was read, so that a write in between is detected next
// time.
func (s *statCache) note(name string, stamp engine.FileStamp, version Version) {
	s.Files[name], s.dirty = statEntry{Stamp: stamp, Version: version}, true
}
