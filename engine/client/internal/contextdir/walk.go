// Package contextdir reads the part of a folder that a build needs.
package contextdir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"example.com/space/engine"
)

const maxLinkHops = 255

// Dir is a build's context. Nothing outside its folder is ever read.
type Dir struct {
	root *os.Root
	// Entries are sorted by path, and hold every entry's parents.
	Entries []engine.ContextEntry
	// Skipped are the pipes and devices that were left out. Sockets go unmentioned, as in Docker.
	Skipped []string
}

// Open lists what the sources name in a folder, less what is ignored. It reads no file's content.
// A source that is missing or outside is left for the engine to report, with its line.
func Open(ctx context.Context, folder string, sources, ignore []string, limits Limits) (*Dir, error) {
	ignored, err := newIgnorer(ignore)
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return nil, fmt.Errorf("cannot read the build's context: %w", err)
	}
	w := &walker{
		ctx: ctx, root: root, ignored: ignored, limits: limits,
		entries: map[string]engine.ContextEntry{}, walked: map[string]bool{}, skipped: map[string]bool{},
	}
	for _, source := range sources {
		parts := split(path.Clean(strings.TrimLeft(source, "/")), true)
		if len(parts) > 0 && parts[0].name == ".." {
			continue
		}
		if err = w.follow(".", parts, 0); err != nil {
			break
		}
	}
	if err == nil {
		err = limits.check(w.entries)
	}
	if err != nil {
		return nil, errors.Join(err, root.Close())
	}
	entries := slices.SortedFunc(maps.Values(w.entries), func(a, b engine.ContextEntry) int { return strings.Compare(a.Path, b.Path) })
	return &Dir{root: root, Entries: entries, Skipped: slices.Sorted(maps.Keys(w.skipped))}, nil
}

// Close lets go of the folder.
func (d *Dir) Close() error { return d.root.Close() }

// part is one component of a path. Those of a link's target are never patterns.
type part struct {
	name    string
	pattern bool
}

func split(name string, patterns bool) (parts []part) {
	for component := range strings.SplitSeq(name, "/") {
		if component != "" && component != "." {
			parts = append(parts, part{component, patterns && strings.ContainsAny(component, `*?[\`)})
		}
	}
	return parts
}

type walker struct {
	ctx             context.Context
	root            *os.Root
	ignored         ignorer
	limits          Limits
	entries         map[string]engine.ContextEntry
	walked, skipped map[string]bool
}

// follow adds what parts name below dir, which has no link in it.
func (w *walker) follow(dir string, parts []part, hops int) error {
	if len(parts) == 0 || parts[0] == (part{"**", true}) {
		return w.addChildren(dir)
	}
	first, rest := parts[0], parts[1:]
	if first.name == ".." {
		return w.follow(path.Dir(dir), rest, hops)
	}
	if !first.pattern {
		return w.enter(path.Join(dir, first.name), rest, hops)
	}
	children, err := w.list(dir)
	if err != nil {
		return err
	}
	for _, child := range children {
		if matched, _ := path.Match(first.name, child.Name()); matched || child.Name() == first.name {
			if err := w.enter(path.Join(dir, child.Name()), rest, hops); err != nil {
				return err
			}
		}
	}
	return nil
}

// enter adds one component of a source. A link there is resolved as if the context were the root, as Docker does.
func (w *walker) enter(name string, rest []part, hops int) error {
	info, err := w.visit(name)
	switch {
	case info == nil:
		return err
	case info.IsDir():
		return w.follow(name, rest, hops)
	}
	link := w.entries[name].Link
	if link == "" || hops == maxLinkHops {
		return nil
	}
	from := path.Dir(name)
	if path.IsAbs(link) {
		from = "."
	}
	return w.follow(from, append(split(link, false), rest...), hops+1)
}

// addChildren adds all that is below dir. Links there are copied as links, so their targets are not needed.
func (w *walker) addChildren(dir string) error {
	if w.walked[dir] {
		return nil
	}
	w.walked[dir] = true
	children, err := w.list(dir)
	if err != nil {
		return err
	}
	for _, child := range children {
		name := path.Join(dir, child.Name())
		info, err := w.visit(name)
		if info != nil && info.IsDir() {
			err = w.addChildren(name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *walker) list(dir string) ([]fs.DirEntry, error) {
	folder, err := w.root.Open(dir)
	var children []fs.DirEntry
	if err == nil {
		defer folder.Close()
		children, err = folder.ReadDir(-1)
	}
	if _, wanted := w.entries[dir]; err != nil && (wanted || dir == ".") {
		return nil, unreadable(dir, err)
	}
	return children, nil // an ignored folder is only searched for exceptions, and may be closed to us
}

// visit adds name unless it is ignored. It returns nil if there is nothing more to find there.
func (w *walker) visit(name string) (fs.FileInfo, error) {
	if err := w.ctx.Err(); err != nil {
		return nil, err
	}
	ignored, err := w.ignored.matches(name)
	if err != nil || (ignored && !w.ignored.hasExceptionBelow(name)) {
		return nil, err
	}
	info, err := w.root.Lstat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist), ignored && (err != nil || !info.IsDir()):
		return nil, nil
	case err != nil:
		return nil, unreadable(name, err)
	case ignored:
		return info, nil
	}
	if err := w.add(name, info); err != nil {
		return nil, err
	}
	return info, nil
}

func (w *walker) add(name string, info fs.FileInfo) (err error) {
	entry := engine.ContextEntry{Path: name, Mode: unixMode(info.Mode()), ModTime: info.ModTime().UTC()}
	switch info.Mode().Type() {
	case 0:
		entry.Type, entry.Size = engine.FileRegular, info.Size()
	case fs.ModeDir:
		entry.Type = engine.FileDirectory
	case fs.ModeSymlink:
		entry.Type = engine.FileSymlink
		if entry.Link, err = w.root.Readlink(name); err != nil {
			return unreadable(name, err)
		}
	case fs.ModeSocket:
		return nil
	default:
		w.skipped[name] = true
		return nil
	}
	if !utf8.ValidString(name) || !utf8.ValidString(entry.Link) { // JSON would replace the bytes without a word
		return fmt.Errorf("the name or target of %q in the build's context is not UTF-8: rename it, or list it in .dockerignore", name)
	}
	if w.entries[name] = entry; len(w.entries) > w.limits.Files {
		return w.limits.check(w.entries)
	}
	parent := path.Dir(name)
	if _, known := w.entries[parent]; known || parent == "." {
		return nil
	}
	if info, err = w.root.Lstat(parent); err != nil { // it is ignored, and holds an exception
		return unreadable(parent, err)
	}
	return w.add(parent, info)
}

func unixMode(mode fs.FileMode) uint32 {
	bits := uint32(mode.Perm())
	for i, flag := range []fs.FileMode{fs.ModeSticky, fs.ModeSetgid, fs.ModeSetuid} {
		if mode&flag != 0 {
			bits |= 0o1000 << i
		}
	}
	return bits
}

func unreadable(name string, err error) error {
	if withPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = withPath.Err
	}
	return fmt.Errorf("cannot read %q in the build's context: %w: make it readable, or list it in .dockerignore", name, err)
}
