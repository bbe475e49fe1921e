package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"example.com/space/engine"
)

// stagedName is the same each time, so that a second apply clears what a killed one left.
const stagedName = ".space-apply.tmp"

// hostSide is a folder on this machine.
type hostSide struct{ root *os.Root }

func isGone(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) || errors.Is(err, unix.ENAMETOOLONG)
}

// enter opens a folder one name at a time, since an os.Root by itself follows the links that stay inside it, as into .git.
func (h hostSide) enter(folder string, create bool) (*os.Root, error) {
	here, err := h.root.OpenRoot(".")
	if folder == "." || err != nil {
		return here, err
	}
	for name := range strings.SplitSeq(folder, "/") {
		next, err := step(here, name, create)
		_ = here.Close()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", folder, err)
		}
		here = next
	}
	return here, nil
}

func step(here *os.Root, name string, create bool) (*os.Root, error) {
	if name == ".." || isReserved(name) {
		return nil, fs.ErrPermission
	}
	if create && here.Mkdir(name, 0o777) == nil {
		inheritOwner(here, name, nil)
	}
	expected, err := here.Lstat(name)
	if err != nil {
		return nil, err
	}
	if !expected.IsDir() {
		return nil, unix.ENOTDIR
	}
	next, err := here.OpenRoot(name)
	if err != nil {
		return nil, err
	}
	if opened, err := next.Stat("."); err != nil || !os.SameFile(expected, opened) {
		_ = next.Close()
		return nil, unix.ENOTDIR
	}
	return next, nil
}

// visit calls do for each path, with its folder open. Unless it is to create them, it skips missing folders.
func (h hostSide) visit(ctx context.Context, paths []string, create bool, do func(folder *os.Root, name string, i int) error) error {
	var folder *os.Root
	defer func() {
		if folder != nil {
			_ = folder.Close()
		}
	}()
	for i, name := range paths {
		err := ctx.Err()
		if err == nil && (folder == nil || path.Dir(name) != path.Dir(paths[i-1])) {
			if folder != nil {
				_ = folder.Close()
			}
			folder, err = h.enter(path.Dir(name), create)
		}
		if err == nil {
			err = do(folder, path.Base(name), i)
		}
		if err != nil && (create || !isGone(err)) {
			return fmt.Errorf("%s: %w", path.Join(h.root.Name(), name), err)
		}
	}
	return nil
}

func (h hostSide) scan(ctx context.Context, folders []string, found func(engine.ScannedFile) error) error {
	for _, folder := range folders {
		if err := h.scanOne(folder, found); ctx.Err() != nil || err != nil && !isGone(err) {
			return errors.Join(ctx.Err(), err)
		}
	}
	return nil
}

func (h hostSide) scanOne(folder string, found func(engine.ScannedFile) error) error {
	root, err := h.enter(folder, false)
	if err != nil {
		return err
	}
	defer root.Close()
	opened, err := root.Open(".")
	if err != nil {
		return err
	}
	defer opened.Close()
	names, err := opened.Readdirnames(0)
	descriptor, now := int(opened.Fd()), time.Now().UnixNano()
	for i := 0; err == nil && i < len(names); i++ {
		var stat unix.Stat_t
		if err = unix.Fstatat(descriptor, names[i], &stat, unix.AT_SYMLINK_NOFOLLOW); isGone(err) {
			err = nil
		} else if err == nil {
			stamp := engine.NewFileStamp(stat.Size, int64(stat.Ino), stat.Mtim.Nano(), stat.Ctim.Nano(), now)
			err = found(engine.ScannedFile{Path: path.Join(folder, names[i]), Mode: stat.Mode, Stamp: stamp})
		}
	}
	return err
}

func (h hostSide) gather(ctx context.Context, paths []string, found func(string, fs.FileMode, io.Reader) error) error {
	return h.visit(ctx, paths, false, func(folder *os.Root, name string, i int) error {
		info, err := folder.Lstat(name)
		if err != nil {
			return err
		}
		return readEntry(folder, name, info, func(content io.Reader) error { return found(paths[i], info.Mode(), content) })
	})
}

// readEntry hands over a file's content or a link's target, and skips all else.
func readEntry(folder *os.Root, name string, info fs.FileInfo, take func(io.Reader) error) error {
	if info.Mode()&fs.ModeSymlink != 0 {
		target, err := folder.Readlink(name)
		if err != nil {
			return err
		}
		return take(strings.NewReader(target))
	}
	if !info.Mode().IsRegular() {
		return nil
	}
	file, err := folder.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	return take(file)
}
