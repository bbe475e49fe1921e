package tree

import (
	"archive/tar"
	"bufio"
	"errors"
	"io"
	"path"
	"strings"
)

const (
	whiteoutPrefix = ".wh."
	// reservedPrefix starts the opaque marker, and the names of AUFS's own files in old layers.
	reservedPrefix = ".wh..wh."
	opaqueMarker   = ".wh..wh..opq"
)

// origin says which layer a path is from. A whiteout hides only what is from lower ones, wherever it comes in its own.
type origin int

const (
	lower origin = iota
	// merged is a lower folder that this layer has too.
	merged
	// fresh is from this layer, with all that is below it. That needs no records, which keeps them few.
	fresh
)

// ApplyLayer applies an uncompressed OCI layer, or a tar of a whole root, and reads it to its end.
// Names and links are resolved as if root were /. Nothing else may write below root meanwhile.
func ApplyLayer(root string, layer io.Reader) error {
	return write(root, func(w *writer) error {
		w.replace, w.keepTimes, w.origins = true, true, map[string]origin{}
		buffered := bufio.NewReaderSize(layer, bufferSize)
		archive := tar.NewReader(buffered)
		for {
			header, err := nextEntry(archive)
			if errors.Is(err, io.EOF) {
				// The reader may check a digest at its end.
				_, err = io.Copy(io.Discard, buffered)
				return err
			}
			if err != nil {
				return archiveError(err)
			}
			if err := w.apply(header, archive); err != nil {
				return err
			}
		}
	})
}

func (w *writer) apply(header *tar.Header, content io.Reader) error {
	full := path.Clean("/" + header.Name)
	hidden, isWhiteout := strings.CutPrefix(path.Base(full), whiteoutPrefix)
	switch {
	case path.Base(full) == opaqueMarker:
		return writeError(full, w.makeOpaque(path.Dir(full)))
	case strings.Contains(full, "/"+reservedPrefix):
		return nil
	case !isWhiteout:
		return w.add("/", header, content)
	case hidden == "" || hidden == "." || hidden == "..":
		return invalid("the whiteout %.200q names no file: build the image again", header.Name)
	}
	err := w.enter(path.Dir(full), nil)
	if err == nil {
		err = w.hide(hidden)
	}
	if isMissing(err) {
		return nil
	}
	return writeError(full, err)
}

func (w *writer) makeOpaque(name string) error {
	if err := w.enter(name, w.makeParent); err != nil {
		return err
	}
	w.noteMerged()
	return w.eachName(w.hide)
}

// hide removes what lower layers have at a name in the current folder.
func (w *writer) hide(name string) error {
	here := w.current()
	switch from := w.origins[path.Join(here.path, name)]; {
	case here.origin == fresh || from == fresh:
		return nil
	case from == merged:
		return w.inside(name, w.hide)
	default:
		return w.remove(name)
	}
}

// noteFresh records that this layer makes a name in the current folder.
func (c *cursor) noteFresh(name string) {
	if here := c.current(); c.origins != nil && here.origin != fresh {
		c.origins[path.Join(here.path, name)] = fresh
		c.noteMerged()
	}
}

// noteMerged records that this layer has the current folder, and so those above it.
func (c *cursor) noteMerged() {
	for i := len(c.stack) - 1; c.origins != nil && i >= 0 && c.stack[i].origin == lower; i-- {
		c.stack[i].origin, c.origins[c.stack[i].path] = merged, merged
	}
}
