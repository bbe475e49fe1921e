package build

import (
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"example.com/space/engine"
)

// contextFS serves a build context from its listing and the content store. Links resolve as if the context were the
// root, so none leads out of it.
type contextFS struct {
	root    *node
	content contentStore
}

var _ interface {
	fs.ReadLinkFS
	fs.StatFS
} = contextFS{}

func (c contextFS) find(op, name string, follow bool) (fileInfo, error) {
	found, err := c.root.resolve(name, follow)
	if err != nil {
		return fileInfo{}, &fs.PathError{Op: op, Path: name, Err: err}
	}
	return fileInfo{name: path.Base(name), node: found}, nil
}

// resolve follows the links in name. It follows a link in the last element only if follow is set.
func (n *node) resolve(name string, follow bool) (*node, error) {
	const maxLinks = 40
	if !fs.ValidPath(name) {
		return nil, fs.ErrInvalid
	}
	trail, rest, links := []*node{n}, strings.Split(name, "/"), 0
	for len(rest) > 0 {
		here, part := trail[len(trail)-1], rest[0]
		rest = rest[1:]
		switch next := here.children[part]; {
		case here.Type != engine.FileDirectory:
			return nil, syscall.ENOTDIR
		case part == "" || part == ".":
		case part == "..":
			trail = trail[:max(len(trail)-1, 1)]
		case next == nil:
			return nil, fs.ErrNotExist
		case next.Type != engine.FileSymlink || len(rest) == 0 && !follow:
			trail = append(trail, next)
		case links == maxLinks:
			return nil, syscall.ELOOP
		default:
			if path.IsAbs(next.Link) {
				trail = trail[:1]
			}
			rest, links = append(strings.Split(next.Link, "/"), rest...), links+1
		}
	}
	return trail[len(trail)-1], nil
}

func (c contextFS) Open(name string) (fs.File, error) {
	info, err := c.find("open", name, true)
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		return &openFolder{info: info, unread: slices.Sorted(maps.Keys(info.node.children))}, nil
	}
	file, err := os.Open(c.content.path(info.node.Digest))
	if err != nil {
		return nil, engine.Errorf(engine.CodeInternal, "the worker has lost the content of %.200q: build again: %v", name, err)
	}
	return openFile{ReadSeekCloser: file, info: info}, nil
}

func (c contextFS) Stat(name string) (fs.FileInfo, error)  { return c.describe("stat", name, true) }
func (c contextFS) Lstat(name string) (fs.FileInfo, error) { return c.describe("lstat", name, false) }

func (c contextFS) describe(op, name string, follow bool) (fs.FileInfo, error) {
	info, err := c.find(op, name, follow)
	if err != nil {
		return nil, err
	}
	return info, nil
}

func (c contextFS) ReadLink(name string) (string, error) {
	info, err := c.find("readlink", name, false)
	if err != nil {
		return "", err
	}
	if info.node.Type != engine.FileSymlink {
		return "", &fs.PathError{Op: "readlink", Path: name, Err: fs.ErrInvalid}
	}
	return info.node.Link, nil
}

type fileInfo struct {
	name string
	node *node
}

func (i fileInfo) Name() string       { return i.name }
func (i fileInfo) Size() int64        { return i.node.Size }
func (i fileInfo) ModTime() time.Time { return i.node.ModTime }
func (i fileInfo) IsDir() bool        { return i.node.Type == engine.FileDirectory }

// Sys is the engine.Digest of a regular file.
func (i fileInfo) Sys() any {
	if i.node.Type != engine.FileRegular {
		return nil
	}
	return i.node.Digest
}

var (
	typeModes    = map[engine.FileType]fs.FileMode{engine.FileDirectory: fs.ModeDir, engine.FileSymlink: fs.ModeSymlink}
	specialModes = map[uint32]fs.FileMode{syscall.S_ISUID: fs.ModeSetuid, syscall.S_ISGID: fs.ModeSetgid, syscall.S_ISVTX: fs.ModeSticky}
)

func (i fileInfo) Mode() fs.FileMode {
	mode := fs.FileMode(i.node.Mode).Perm() | typeModes[i.node.Type]
	for bit, special := range specialModes {
		if i.node.Mode&bit != 0 {
			mode |= special
		}
	}
	return mode
}

type openFile struct {
	io.ReadSeekCloser
	info fileInfo
}

func (f openFile) Stat() (fs.FileInfo, error) { return f.info, nil }

type openFolder struct {
	info   fileInfo
	unread []string
}

func (f *openFolder) Stat() (fs.FileInfo, error) { return f.info, nil }
func (f *openFolder) Close() error               { return nil }

func (f *openFolder) Read([]byte) (int, error) {
	return 0, &fs.PathError{Op: "read", Path: f.info.node.Path, Err: syscall.EISDIR}
}

func (f *openFolder) ReadDir(count int) ([]fs.DirEntry, error) {
	if count > 0 && len(f.unread) == 0 {
		return nil, io.EOF
	}
	if count <= 0 || count > len(f.unread) {
		count = len(f.unread)
	}
	entries := make([]fs.DirEntry, count)
	for i, name := range f.unread[:count] {
		entries[i] = fs.FileInfoToDirEntry(fileInfo{name: name, node: f.info.node.children[name]})
	}
	f.unread = f.unread[count:]
	return entries, nil
}
