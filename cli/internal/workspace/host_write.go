package workspace

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
)

func (h hostSide) prune(ctx context.Context, removals []Change) error {
	return h.visit(ctx, pathsOf(removals), false, func(folder *os.Root, name string, i int) error {
		if isReserved(name) {
			return fs.ErrPermission
		}
		info, err := folder.Lstat(name)
		if err == nil && !info.IsDir() {
			err = checkUnedited(folder, name, removals[i].Old)
		}
		if err != nil {
			return err
		}
		if err := folder.Remove(name); !errors.Is(err, syscall.ENOTEMPTY) {
			return err
		}
		return nil
	})
}

// write renames a staged file over the old one, which also leaves alone whatever that was a link or a hard link to.
func (h hostSide) write(ctx context.Context, changes []Change, contents *store) error {
	return h.visit(ctx, pathsOf(changes), true, func(folder *os.Root, name string, i int) error {
		if isReserved(name) {
			return fs.ErrPermission
		}
		old, _ := folder.Lstat(name)
		_ = folder.Remove(stagedName)
		err := stage(folder, changes[i].New, old, contents)
		if err == nil {
			inheritOwner(folder, stagedName, old)
			err = checkUnedited(folder, name, changes[i].Old) // last, since staging waits for the disk
		}
		if err == nil {
			err = folder.Rename(stagedName, name)
		}
		if err != nil {
			_ = folder.Remove(stagedName)
		}
		return err
	})
}

func stage(folder *os.Root, version Version, old fs.FileInfo, contents *store) error {
	if version.Kind == Link {
		target, err := contents.bytes(version)
		if err != nil {
			return err
		}
		return folder.Symlink(string(target), stagedName)
	}
	file, err := folder.OpenFile(stagedName, os.O_WRONLY|os.O_CREATE|os.O_EXCL, version.Perm&0o755|0o600)
	if err != nil {
		return err
	}
	if old != nil && old.Mode().IsRegular() {
		err = file.Chmod(keptPerm(old.Mode().Perm(), version.Kind))
	}
	if err == nil {
		_, err = io.CopyN(file, contents.open(version), version.Size)
	}
	return errors.Join(err, file.Sync(), file.Close())
}

// keptPerm lets a sandbox decide whether a file is executable, and nothing else about who may use it.
func keptPerm(old fs.FileMode, kind Kind) fs.FileMode {
	switch {
	case kind == kindOf(old):
		return old
	case kind == Executable:
		return old | 0o100 | old&0o044>>2
	default:
		return old &^ 0o111
	}
}

// inheritOwner keeps root from leaving files of its own in someone's project: they go to the old file's owner, or the folder's.
func inheritOwner(folder *os.Root, name string, old fs.FileInfo) {
	if os.Geteuid() != 0 {
		return
	}
	if old == nil {
		old, _ = folder.Stat(".")
	}
	if old != nil {
		owner := old.Sys().(*syscall.Stat_t)
		_ = folder.Lchown(name, int(owner.Uid), int(owner.Gid)) // some filesystems have no owners
	}
}
