// Package swap replaces or removes a file only if it still has an expected version, while other programs may be writing it.
// The CLI and the guest's agent share it. It is not offered to other programs.
//
// Editors take no locks, so a check alone would leave a gap before the change. Here the old file is checked under a lease,
// which the kernel refuses if someone has it open for writing, and breaks if someone opens it so. Then it is moved aside
// in one step and checked again, and if it was touched meanwhile, it is moved back.
//
// Names are relative to a folder's descriptor, which may be unix.AT_FDCWD.
package swap

import (
	"crypto/rand"
	"errors"
	"path"

	"golang.org/x/sys/unix"

	"example.com/space/engine"
)

// Conflict says what has happened to a file, which is left as it is.
type Conflict string

// The usual conflicts.
const (
	Added    Conflict = "added"
	Modified Conflict = "modified"
	Deleted  Conflict = "deleted"
	InUse    Conflict = "open for writing"
)

func (c Conflict) Error() string { return "it is in conflict: " + string(c) }

// Replace moves staged to name, if that has the expected version. After an error, the caller removes staged.
func Replace(folder int, staged, name string, expected engine.FileVersion) error {
	if expected == engine.NoFile {
		return create(folder, staged, name)
	}
	old, err := hold(folder, name, expected)
	if err != nil {
		return err
	}
	defer old.release()
	return old.replace(staged, name)
}

func (old *held) replace(staged, name string) error {
	folder := old.folder
	var ours unix.Stat_t
	if err := unix.Fstatat(folder, staged, &ours, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return err
	}
	// In this order, a watcher sees the old file leave and then the new one arrive.
	switch err := unix.Renameat2(folder, name, folder, staged, unix.RENAME_EXCHANGE); {
	case errors.Is(err, unix.ENOENT):
		return Deleted
	case isUnsupported(err):
		if !old.untouchedAt(name) {
			return Modified
		}
		return unix.Renameat(folder, staged, folder, name)
	case err != nil:
		return err
	case old.untouchedAt(staged):
		return unix.Unlinkat(folder, staged, 0)
	}
	// A second edit may have gone to the new file in the moment for which it had the name.
	if unix.Renameat2(folder, name, folder, staged, unix.RENAME_EXCHANGE) != nil || !isUnused(folder, staged, &ours) {
		return keepAside(folder, staged)
	}
	return Modified
}

// Remove removes name, if it has the expected version or has gone already. aside is a free name in the same folder.
// With engine.NoFile it removes an empty folder, and passes over one that is not empty.
func Remove(folder int, aside, name string, expected engine.FileVersion) error {
	if expected == engine.NoFile {
		return removeFolder(folder, name)
	}
	old, err := hold(folder, name, expected)
	if errors.Is(err, Deleted) {
		return nil
	} else if err != nil {
		return err
	}
	defer old.release()
	return old.remove(aside, name)
}

func (old *held) remove(aside, name string) error {
	switch err := unix.Renameat(old.folder, name, old.folder, aside); {
	case errors.Is(err, unix.ENOENT):
		return nil
	case err != nil:
		return err
	case old.untouchedAt(aside):
		return unix.Unlinkat(old.folder, aside, 0)
	case create(old.folder, aside, name) != nil:
		return keepAside(old.folder, aside)
	default:
		return Modified
	}
}

func removeFolder(folder int, name string) error {
	err := unix.Unlinkat(folder, name, unix.AT_REMOVEDIR)
	switch {
	case errors.Is(err, unix.ENOENT), errors.Is(err, unix.ENOTEMPTY):
		return nil
	case errors.Is(err, unix.ENOTDIR):
		return Added
	default:
		return err
	}
}

// create moves staged to a name that must be free.
func create(folder int, staged, name string) error {
	err := unix.Renameat2(folder, staged, folder, name, unix.RENAME_NOREPLACE)
	if isUnsupported(err) {
		if err = unix.Fstatat(folder, name, new(unix.Stat_t), unix.AT_SYMLINK_NOFOLLOW); err == nil {
			return Added
		} else if errors.Is(err, unix.ENOENT) {
			return unix.Renameat(folder, staged, folder, name)
		}
	}
	if errors.Is(err, unix.EEXIST) {
		return Added
	}
	return err
}

// isUnsupported reports whether a filesystem, such as NFS, knows only the plain rename.
func isUnsupported(err error) bool {
	return errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.ENOTSUP)
}

// keepAside gives a lasting name to one of two edits that compete for a path.
func keepAside(folder int, staged string) error {
	kept := "space-conflict-" + rand.Text()[:8]
	if err := unix.Renameat(folder, staged, folder, path.Join(path.Dir(staged), kept)); err != nil {
		return err
	}
	return Conflict("modified twice; one version is beside it, as " + kept)
}
