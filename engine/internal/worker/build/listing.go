package build

import (
	"io/fs"
	"strings"

	"example.com/space/engine"
)

const (
	maxPathBytes = 4095
	maxNameBytes = 255
	// maxListingBytes bounds the paths and links of a context, which are held in memory.
	maxListingBytes = 64 << 20

	ignoreAdvice = "list what the build does not need in .dockerignore"
)

// listing is a build's context, without the content of its files.
type listing struct {
	root *node
	// sizes has every digest in the context, and missing has those that the worker lacks.
	sizes   map[engine.Digest]int64
	missing map[engine.Digest]bool

	entries          int
	bytes, nameBytes int64
}

type node struct {
	engine.ContextEntry
	children map[string]*node
	// implied marks a folder that has no entry of its own, and is known only from the paths below it.
	implied bool
}

func impliedFolder(path string) *node {
	return &node{ContextEntry: engine.ContextEntry{Path: path, Type: engine.FileDirectory, Mode: 0o755}, implied: true}
}

func newListing() *listing {
	return &listing{root: impliedFolder("."), sizes: map[engine.Digest]int64{}, missing: map[engine.Digest]bool{}}
}

func invalid(format string, args ...any) error {
	return engine.Errorf(engine.CodeInvalidRequest, format, args...)
}

// add adds an entry. Entries may come in any order.
func (l *listing) add(entry engine.ContextEntry) error {
	if err := checkEntry(entry); err != nil {
		return err
	}
	if err := l.checkSize(entry.Size); err != nil {
		return err
	}
	if size, known := l.sizes[entry.Digest]; known && size != entry.Size {
		return invalid("the context's file %.200q has the digest of a file of another size", entry.Path)
	}
	target, err := l.ensurePath(entry.Path)
	if err != nil {
		return err
	}
	switch {
	case !target.implied:
		return invalid("the context has %.200q twice", entry.Path)
	case entry.Type != engine.FileDirectory && (len(target.children) > 0 || target == l.root):
		return invalid("the context has entries below %.200q, which is not a folder", entry.Path)
	}
	target.ContextEntry, target.implied = entry, false
	if entry.Type == engine.FileRegular {
		l.sizes[entry.Digest] = entry.Size
	}
	l.bytes, l.nameBytes = l.bytes+entry.Size, l.nameBytes+int64(len(entry.Path)+len(entry.Link))
	if l.nameBytes > maxListingBytes {
		return invalid("the context's paths are over the limit of %d MiB in all: %s", maxListingBytes>>20, ignoreAdvice)
	}
	return nil
}

func (l *listing) checkSize(size int64) error {
	if size > engine.MaxContextBytes-l.bytes {
		return invalid("the context is over the limit of %d GiB: %s", engine.MaxContextBytes>>30, ignoreAdvice)
	}
	return nil
}

func checkEntry(entry engine.ContextEntry) error {
	if !fs.ValidPath(entry.Path) || len(entry.Path) > maxPathBytes || strings.ContainsRune(entry.Path, 0) {
		return invalid("%.200q cannot be a path in a context: it must be relative, clean, UTF-8 and at most %d bytes",
			entry.Path, maxPathBytes)
	}
	var wellFormed bool
	switch entry.Type {
	case engine.FileRegular:
		wellFormed = entry.Digest.Valid() && entry.Size >= 0 && entry.Link == ""
	case engine.FileDirectory:
		wellFormed = entry.Digest == "" && entry.Size == 0 && entry.Link == ""
	case engine.FileSymlink:
		wellFormed = entry.Digest == "" && entry.Size == 0 && entry.Link != "" && len(entry.Link) <= maxPathBytes &&
			!strings.ContainsRune(entry.Link, 0)
	default:
		return invalid("the context's %.200q is not a file, a folder or a link: list it in .dockerignore", entry.Path)
	}
	if !wellFormed || entry.Mode > 0o7777 {
		return invalid("the context's entry %.200q is malformed: "+
			"only a file has a digest and a size, only a symlink has a link, and a mode is at most 07777", entry.Path)
	}
	return nil
}

// ensurePath returns the node at a valid path, and creates the missing nodes as implied folders.
func (l *listing) ensurePath(path string) (*node, error) {
	current, end := l.root, -1
	if path == "." {
		return current, nil
	}
	for name := range strings.SplitSeq(path, "/") {
		end += 1 + len(name)
		switch {
		case current.Type != engine.FileDirectory:
			return nil, invalid("the context has entries below %.200q, which is not a folder", current.Path)
		case len(name) > maxNameBytes:
			return nil, invalid("the context's path %.200q has a name of over %d bytes", path, maxNameBytes)
		case current.children == nil:
			current.children = map[string]*node{}
		}
		if current.children[name] == nil {
			if l.entries++; l.entries > engine.MaxContextFiles {
				return nil, invalid("the context is over the limit of %d files: %s", engine.MaxContextFiles, ignoreAdvice)
			}
			current.children[name] = impliedFolder(path[:end])
		}
		current = current.children[name]
	}
	return current, nil
}
