package workspace

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"example.com/space/engine"
)

// side is the host's folder or the sandbox's. Paths are relative to it.
type side interface {
	// scan describes the folders' entries, in the order of the folders.
	scan(ctx context.Context, folders []string, found func(engine.ScannedFile) error) error
	// gather reads files and links, and skips those that have gone.
	gather(ctx context.Context, paths []string, found func(path string, mode fs.FileMode, content io.Reader) error) error
	// update gives each path its New version, in order, and each whole or not at all. Removals come first, and one whose Old
	// is Absent is of a folder, which goes if it is empty. It stops with a swap.Conflict at a path that no longer has its Old.
	update(ctx context.Context, steps []Change, contents *store) (done int, err error)
}

// These limits bound a listing, because a hostile sandbox can send an endless one.
const (
	maxEntries   = 2_000_000
	maxPathBytes = 4095
	maxListBytes = 256 << 20
)

// view is what one command has read of a side. It validates everything that the side reports.
type view struct {
	side  side
	store *store
	stats *statCache
	// budget is how many more bytes may be read.
	budget int64
	// bytesLeft is how many more bytes of paths may be stored.
	bytesLeft int
	entries   map[string]engine.ScannedFile
	listed    map[string]bool
	// versions has the entries that were read, or known by their stamps.
	versions tree
}

func newView(of side, store *store, stats *statCache, budget int64) *view {
	return &view{
		side: of, store: store, stats: stats, budget: budget, bytesLeft: maxListBytes,
		entries: map[string]engine.ScannedFile{".": {Mode: unix.S_IFDIR}}, listed: map[string]bool{}, versions: tree{},
	}
}

func (v *view) isFolder(name string) bool { return v.entries[name].Mode&unix.S_IFMT == unix.S_IFDIR }

func (v *view) hasContent(name string) bool {
	kind := v.entries[name].Mode & unix.S_IFMT
	return kind == unix.S_IFREG || kind == unix.S_IFLNK
}

// list looks into the folders, each of which follows its parent, and returns the paths that are new to the view.
func (v *view) list(ctx context.Context, folders []string) (found []string, err error) {
	asked := map[string]bool{}
	folders = slices.DeleteFunc(slices.Clone(folders), func(folder string) bool { return v.listed[folder] })
	for _, folder := range folders {
		asked[folder], v.listed[folder] = true, true
	}
	if len(folders) == 0 {
		return nil, nil
	}
	count := len(v.entries)
	err = v.side.scan(ctx, folders, func(file engine.ScannedFile) error {
		name, parent := file.Path, path.Dir(file.Path)
		_, twice := v.entries[name]
		v.bytesLeft -= len(name)
		switch count++; {
		case count > maxEntries:
			return fmt.Errorf("there are over %d files: list the folders that do not matter in .spaceignore", maxEntries)
		case v.bytesLeft < 0:
			return fmt.Errorf("the paths take over %d MiB: list the folders that do not matter in .spaceignore", maxListBytes>>20)
		case len(name) > maxPathBytes || name != path.Clean(name) || name == "." || name == ".." || !asked[parent]:
			return fmt.Errorf("%.200q cannot be a path in the workspace", name)
		case !twice && v.isFolder(parent): // or else it was reached through a link
			v.entries[name] = file
			found = append(found, name)
		}
		return nil
	})
	return found, err
}

// read learns the versions of listed paths. It fetches only those whose stamps it has not met.
func (v *view) read(ctx context.Context, paths []string) error {
	var unknown []string
	awaited := map[string]bool{}
	for _, name := range paths {
		if _, done := v.versions[name]; done || !v.hasContent(name) {
			continue
		}
		if version, known := v.stats.lookUp(name, v.entries[name].Stamp); known {
			v.versions[name] = version
		} else {
			unknown, awaited[name] = append(unknown, name), true
		}
	}
	if len(unknown) == 0 {
		return nil
	}
	return v.side.gather(ctx, unknown, func(name string, mode fs.FileMode, content io.Reader) error {
		if !awaited[name] {
			return errNotAskedFor(name)
		}
		delete(awaited, name)
		version, err := v.store.add(io.LimitReader(content, v.budget), v.stats.Files[name].Version)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if v.budget -= version.Size; v.budget <= 0 {
			return fmt.Errorf("with %s, the files are larger than the sandbox's disk: list it in .spaceignore", name)
		}
		version.Kind, version.Perm = kindOf(mode), mode.Perm()
		v.versions[name] = version
		v.stats.note(name, v.entries[name].Stamp, version)
		return nil
	})
}

func errNotAskedFor(name string) error {
	return fmt.Errorf("%.200q was sent, but was not asked for", name)
}

// selection says which paths of a side belong to the workspace.
type selection struct {
	// pinned belong whatever ignores says.
	pinned  []string
	ignores func(path string, folder bool) bool
	// prepare, if set, sees each round of paths before ignores does.
	prepare func(paths []string) error
}

// survey returns all that belongs to the workspace. It takes one round for the folders that it knows of, and one more
// for each level of new ones, so it never enters an ignored folder.
func (v *view) survey(ctx context.Context, choice selection) (files tree, folders []string, err error) {
	next := foldersAbove(choice.pinned)
	pinned := make(map[string]bool, len(choice.pinned))
	for _, name := range choice.pinned {
		pinned[name] = true
	}
	var wanted []string
	for len(next) > 0 {
		found, err := v.list(ctx, next)
		if err == nil && choice.prepare != nil {
			err = choice.prepare(found)
		}
		if err != nil {
			return nil, nil, err
		}
		next = nil
		for _, name := range found {
			switch folder := v.isFolder(name); {
			case ctx.Err() != nil:
				return nil, nil, ctx.Err()
			case folder && v.listed[name]:
				folders = append(folders, name)
			case !folder && pinned[name]:
				wanted = append(wanted, name)
			case isReserved(path.Base(name)) || choice.ignores(name, folder):
			case folder:
				next, folders = append(next, name), append(folders, name)
			default:
				wanted = append(wanted, name)
			}
		}
	}
	if err := v.read(ctx, wanted); err != nil {
		return nil, nil, err
	}
	files = make(tree, len(wanted))
	for _, name := range wanted {
		if version := v.versions[name]; version.Kind != Absent {
			files[name] = version
		}
	}
	return files, folders, nil
}
