package workspace

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"

	"example.com/space/engine/lib/swap"
)

func (h hostSide) update(ctx context.Context, steps []Change, contents *store) (done int, err error) {
	for _, step := range steps {
		err := h.visit(ctx, []string{step.Path}, step.New.Kind != Absent, func(folder *os.Root, name string, _ int) error {
			return takeStep(folder, name, step, contents)
		})
		if err != nil {
			return done, err
		}
		done++
	}
	return done, nil
}

// takeStep swaps a staged file for the old one, which also leaves alone whatever that was a link or a hard link to.
func takeStep(folder *os.Root, name string, step Change, contents *store) error {
	if isReserved(name) {
		return fs.ErrPermission
	}
	opened, err := folder.Open(".")
	if err != nil {
		return err
	}
	defer opened.Close()
	_ = folder.Remove(stagedName)
	if step.New.Kind == Absent {
		return swap.Remove(int(opened.Fd()), stagedName, name, step.Old.fileVersion())
	}
	old, _ := folder.Lstat(name)
	if err = stage(folder, step.New, old, contents); err == nil {
		inheritOwner(folder, stagedName, old)
		err = swap.Replace(int(opened.Fd()), stagedName, name, step.Old.fileVersion())
	}
	if err != nil {
		_ = folder.Remove(stagedName)
	}
	return err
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
