package workspace

import (
	"crypto/sha256"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"

	"example.com/space/engine"
)

// Kind is what is at a path, as far as git would tell it apart.
type Kind uint8

// The kinds. A folder, a device, a pipe or a socket counts as Absent.
const (
	Absent Kind = iota
	File
	Executable
	Link
)

func kindOf(mode fs.FileMode) Kind {
	switch {
	case mode&fs.ModeSymlink != 0:
		return Link
	case mode&0o100 != 0:
		return Executable
	default:
		return File
	}
}

type digest [sha256.Size]byte

// Version is one state of a path. Its content, which for a link is the target, is in the store.
type Version struct {
	Kind         Kind
	Perm         fs.FileMode
	Digest       digest
	Offset, Size int64
}

func (v Version) same(other Version) bool { return v.Kind == other.Kind && v.Digest == other.Digest }

func (v Version) fileVersion() engine.FileVersion {
	if v.Kind == Absent {
		return engine.NoFile
	}
	modes := [...]fs.FileMode{File: 0o644, Executable: 0o755, Link: fs.ModeSymlink}
	return engine.NewFileVersion(modes[v.Kind], v.Digest)
}

// tree has the files and links of one side, by their clean relative paths.
type tree map[string]Version

// Change is how one side differs from the baseline at a path.
type Change struct {
	Path     string
	Old, New Version
}

// Status is a word for a change.
type Status string

// The statuses.
const (
	Added    Status = "added"
	Modified Status = "modified"
	Deleted  Status = "deleted"
)

// Status says what happened.
func (c Change) Status() Status {
	switch {
	case c.Old.Kind == Absent:
		return Added
	case c.New.Kind == Absent:
		return Deleted
	default:
		return Modified
	}
}

// compare returns the changes in the order of their paths.
func compare(base, now tree) (changes []Change) {
	for name, version := range now {
		if !version.same(base[name]) {
			changes = append(changes, Change{Path: name, Old: base[name], New: version})
		}
	}
	for name, version := range base {
		if _, stays := now[name]; !stays {
			changes = append(changes, Change{Path: name, Old: version})
		}
	}
	slices.SortFunc(changes, func(a, b Change) int { return strings.Compare(a.Path, b.Path) })
	return changes
}

func pathsOf(changes []Change) []string {
	paths := make([]string, len(changes))
	for i, change := range changes {
		paths[i] = change.Path
	}
	return paths
}

// foldersAbove returns "." and every folder on the way to the paths, each after its parent.
func foldersAbove(paths []string) []string {
	folders := map[string]bool{}
	for _, name := range paths {
		for name = path.Dir(name); name != "." && !folders[name]; name = path.Dir(name) {
			folders[name] = true
		}
	}
	return append([]string{"."}, slices.Sorted(maps.Keys(folders))...)
}

// isReserved reports whether a name is apply's staged file, or means .git on some filesystem: in another case,
// with characters that HFS+ skips, or in one of NTFS's and FAT's other spellings.
func isReserved(name string) bool {
	visible := strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII && unicode.Is(unicode.Cf, r) {
			return -1
		}
		return r
	}, name)
	for part := range strings.SplitSeq(visible, `\`) {
		part, _, _ = strings.Cut(part, ":")
		if part = strings.TrimRight(part, ". "); strings.EqualFold(part, ".git") || strings.EqualFold(part, "git~1") {
			return true
		}
	}
	return name == stagedName
}
