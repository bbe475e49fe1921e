package imagetar

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"example.com/space/engine"
)

// A template has no layers of its own, so a push cuts its tree into parts: each large folder or file is a layer. Where the
// cuts fall depends only on the files. So the layers that a change leaves alone have the same digests as before, and unlike
// stacked differences, none holds a file that the template no longer has.
const (
	// maxLayers leaves room below Docker's limit of about 125, for images that are built from this one.
	maxLayers = 64
	// layerBytes is the size from which a part is a layer, unless that gives too many.
	layerBytes = 4 << 20
	// shallowDivisor makes parts of smaller folders near the root and of the working folder, where most changes are.
	shallowDivisor = 32
	maxEntries     = 5_000_000
)

// entry is a file of the spooled tar.
type entry struct {
	*tar.Header
	// path is absolute and clean.
	path   string
	offset int64
}

// tree is a template's files, with each folder before its contents.
type tree struct {
	spool   *os.File
	entries []entry
	folders map[string]*tar.Header
}

// readTree lists a spooled export. The files that the export itself rewrote get the template's time, so that pushing it again
// changes nothing.
func readTree(spool *os.File, template engine.Template) (*tree, error) {
	t := &tree{spool: spool, folders: map[string]*tar.Header{}}
	source := io.NewSectionReader(spool, 0, engine.MaxDiskMiB<<20)
	for archive, soon := tar.NewReader(source), time.Now().Add(time.Hour); len(t.entries) < maxEntries; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return t, nil
		} else if err != nil {
			return nil, fmt.Errorf("the template's files are damaged: %w", err)
		}
		if header.ModTime.After(template.CreatedAt) && header.ModTime.Before(soon) {
			header.ModTime = template.CreatedAt
		}
		header.AccessTime, header.ChangeTime, header.Format = time.Time{}, time.Time{}, tar.FormatPAX
		offset, _ := source.Seek(0, io.SeekCurrent) // it cannot fail
		e := entry{Header: header, path: path.Join("/", header.Name), offset: offset}
		if t.entries = append(t.entries, e); header.Typeflag == tar.TypeDir {
			t.folders[e.path] = header
		}
	}
	return nil, fmt.Errorf("the template has more than %d files", maxEntries)
}

// split returns the layers' entries. The last layer has every folder, with its real time, and the files that no other has.
func (t *tree) split(workdir string) [][]entry {
	cuts := t.cuts(layerBytes, workdir)
	for size := int64(2 * layerBytes); len(cuts) >= maxLayers; size *= 2 {
		cuts = t.cuts(size, workdir)
	}
	parts := map[string][]entry{}
	for _, e := range t.entries {
		top := e.path
		switch e.Typeflag {
		case tar.TypeDir:
			top = "/"
		case tar.TypeLink: // it must be in the layer of its target
			top = path.Join("/", e.Linkname)
		}
		for top != "/" && !cuts[top] {
			top = path.Dir(top)
		}
		parts[top] = append(parts[top], e)
	}
	var layers [][]entry
	for _, top := range slices.Backward(slices.Sorted(maps.Keys(parts))) {
		layers = append(layers, parts[top])
	}
	if len(layers) == 0 { // an image needs a layer
		layers = append(layers, nil)
	}
	return layers
}

// cuts returns the paths that are layers: those that have that size without the layers below them.
func (t *tree) cuts(size int64, workdir string) map[string]bool {
	cuts, below := map[string]bool{}, map[string]int64{}
	for _, e := range slices.Backward(t.entries) {
		own, least := below[e.path]+e.Size, size
		if e.Typeflag == tar.TypeDir && (strings.Count(e.path, "/") <= 2 || e.path == path.Clean(workdir)) {
			least /= shallowDivisor
		}
		if own >= least && e.path != "/" {
			cuts[e.path] = true
		} else {
			below[path.Dir(e.path)] += own
		}
	}
	return cuts
}

// writeLayer adds the folders that lead to the entries. It leaves their times out, since those change with their other contents.
func (t *tree) writeLayer(w io.Writer, entries []entry) error {
	a, written := &archive{tar: tar.NewWriter(w)}, map[string]bool{"/": true}
	var addFolder func(name string)
	addFolder = func(name string) {
		if header := t.folders[name]; header != nil && !written[name] {
			addFolder(path.Dir(name))
			timeless := *header
			timeless.ModTime, written[name] = time.Unix(0, 0), true
			a.addEntry(&timeless, strings.NewReader(""))
		}
	}
	for _, e := range entries {
		addFolder(path.Dir(e.path))
		written[e.path] = true
		a.addEntry(e.Header, io.NewSectionReader(t.spool, e.offset, e.Size))
	}
	return errors.Join(a.err, a.tar.Close())
}
