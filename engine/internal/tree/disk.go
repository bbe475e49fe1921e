package tree

import (
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// maxLinks is how many links the kernel follows in one path.
const maxLinks = 40

// disk is a real tree. Unlike os.DirFS it takes names that are not UTF-8. Its callers resolve links first.
type disk string

func (d disk) path(name string) string { return string(d) + "/" + name }

func (d disk) Lstat(name string) (fs.FileInfo, error)     { return os.Lstat(d.path(name)) }
func (d disk) ReadLink(name string) (string, error)       { return os.Readlink(d.path(name)) }
func (d disk) ReadDir(name string) ([]fs.DirEntry, error) { return os.ReadDir(d.path(name)) }

// Open avoids the system calls with which os.Open registers each file with the poller.
func (d disk) Open(name string) (fs.File, error) {
	fd, err := unix.Open(d.path(name), unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return os.NewFile(uintptr(fd), name), nil
}

// resolve follows the links in name as a chroot would, and returns a path with none in it, which need not exist.
// onLink may be nil.
func resolve(from fs.FS, name string, onLink func(link string)) (string, error) {
	resolved, links := ".", 0
	for rest := name; rest != ""; {
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		if part == "" || part == "." || part == ".." {
			if part == ".." {
				resolved = path.Dir(resolved)
			}
			continue
		}
		next := path.Join(resolved, part)
		info, err := fs.Lstat(from, next)
		if err != nil && !isMissing(err) {
			return "", err
		}
		if err != nil || info.Mode()&fs.ModeSymlink == 0 {
			resolved = next
			continue
		}
		if links++; links > maxLinks {
			return "", syscall.ELOOP
		}
		target, err := fs.ReadLink(from, next)
		if err != nil {
			return "", err
		}
		if onLink != nil {
			onLink(next)
		}
		if path.IsAbs(target) {
			resolved = "."
		}
		rest = target + "/" + rest
	}
	return resolved, nil
}
