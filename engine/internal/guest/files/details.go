package files

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"example.com/space/engine"
	"example.com/space/engine/internal/guest/account"
	"example.com/space/engine/internal/guestapi"
)

const userNamespace = "user."

// Inspect describes the file in detail.
func (t Target) Inspect(follow bool) (guestapi.FileDetails, error) {
	return inspect(t.path, follow || t.folder, t.accounts.Names())
}

func inspect(path string, follow bool, names account.Names) (guestapi.FileDetails, error) {
	info, err := stat(path, follow)
	if err != nil {
		return guestapi.FileDetails{}, err
	}
	details := guestapi.FileDetails{
		FileInfo: description(path, info, names), Attributes: readAttributes(path),
		AccessedAt: time.Unix(status(info).Atim.Unix()).UTC(), ChangedAt: time.Unix(status(info).Ctim.Unix()).UTC(),
	}
	if details.Type != engine.FileSymlink {
		return details, nil
	}
	if end, err := filepath.EvalSymlinks(path); err == nil {
		if resolved, err := describe(end, false, names); err == nil {
			details.Resolved = &resolved
		}
	}
	return details, nil
}

// readAttributes gives none where the filesystem has none.
func readAttributes(path string) guestapi.Attributes {
	list := sized(func(buffer []byte) (int, error) { return unix.Listxattr(path, buffer) })
	attributes, bytesLeft := guestapi.Attributes{}, guestapi.MaxAttributeBytes
	for full := range strings.SplitSeq(list, "\x00") {
		if name, ours := strings.CutPrefix(full, userNamespace); ours {
			value := sized(func(buffer []byte) (int, error) { return unix.Getxattr(path, full, buffer) })
			if size := len(name) + len(value); size <= bytesLeft {
				attributes[name], bytesLeft = value, bytesLeft-size
			}
		}
	}
	return attributes
}

// sized asks for the size first, since most files have no attributes.
func sized(read func([]byte) (int, error)) string {
	size, err := read(nil)
	if err != nil || size == 0 {
		return ""
	}
	buffer := make([]byte, size)
	if size, err = read(buffer); err != nil {
		return ""
	}
	return string(buffer[:size])
}

func writeAttributes(file *os.File, attributes guestapi.Attributes) error {
	for name, value := range attributes {
		err := unix.Fsetxattr(int(file.Fd()), userNamespace+name, []byte(value), 0)
		switch {
		case errors.Is(err, syscall.ENOTSUP):
			return engine.Errorf(engine.CodeInvalidRequest,
				"the filesystem of %s keeps no extended attributes: write the file elsewhere", filepath.Dir(file.Name()))
		case errors.Is(err, syscall.ERANGE), errors.Is(err, syscall.E2BIG), errors.Is(err, syscall.ENOSPC) && hasFreeSpace(file):
			return engine.Errorf(engine.CodeInvalidRequest,
				"the extended attribute %.80q does not fit: a name has up to 250 bytes, and a file about 4000 for all of them", name)
		case err != nil:
			return &fs.PathError{Op: "setxattr", Path: file.Name(), Err: err}
		}
	}
	return nil
}

// hasFreeSpace distinguishes a full disk from a file's full block of attributes, which ext4 reports alike.
func hasFreeSpace(file *os.File) bool {
	var disk unix.Statfs_t
	return unix.Fstatfs(int(file.Fd()), &disk) == nil && disk.Bavail > 0
}

// Change sets the file's owner and mode.
func (t Target) Change(change guestapi.FileChange) (guestapi.FileDetails, error) {
	if change.Mode != nil && *change.Mode > permissionBits {
		return guestapi.FileDetails{}, badMode(*change.Mode)
	}
	ids := [2]int{-1, -1}
	for i, id := range []*uint32{change.UID, change.GID} {
		if id != nil && *id == math.MaxUint32 {
			return guestapi.FileDetails{}, engine.Errorf(engine.CodeInvalidRequest, "%d is not a uid or gid: give a lower number", *id)
		} else if id != nil {
			ids[i] = int(*id)
		}
	}
	// A change of owner clears the setuid bit, so the mode comes last.
	if change.UID != nil || change.GID != nil {
		if err := os.Chown(t.path, ids[0], ids[1]); err != nil {
			return guestapi.FileDetails{}, err
		}
	}
	if change.Mode != nil {
		if err := syscall.Chmod(t.path, *change.Mode); err != nil {
			return guestapi.FileDetails{}, &fs.PathError{Op: "chmod", Path: t.path, Err: err}
		}
	}
	return t.Inspect(true)
}

// Walk visits the folder's entries down to depth levels.
func (t Target) Walk(depth int, visit func(guestapi.FileDetails) error) error {
	return walk(t.path, depth, t.accounts.Names(), visit)
}

func walk(folder string, depth int, names account.Names, visit func(guestapi.FileDetails) error) error {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		details, err := inspect(filepath.Join(folder, entry.Name()), false, names)
		if err == nil {
			err = visit(details)
		}
		if err == nil && details.Type == engine.FileDirectory && depth > 1 {
			err = walk(details.Path, depth-1, names, visit)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
