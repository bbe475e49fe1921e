package files

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
)

const watchMask = unix.IN_CREATE | unix.IN_MODIFY | unix.IN_ATTRIB | unix.IN_DELETE | unix.IN_MOVE |
	unix.IN_DELETE_SELF | unix.IN_MOVE_SELF | unix.IN_ONLYDIR | unix.IN_EXCL_UNLINK

var errOverflow = engine.Errorf(engine.CodeFailedPrecondition,
	"the watch has ended, because changes came faster than they were read and some were lost: list the folder, and watch it again")

// descriptor is inotify's number for a watched folder.
type descriptor int32

// tree turns what inotify says of a folder and those below it into events.
type tree struct {
	fd        int
	root      string
	recursive bool
	emit      func(engine.FileEvent) error
	buffer    []byte
	folders   map[descriptor]string
	// leaving are the folders that were renamed, and have not turned up under a new name.
	leaving map[descriptor]struct{}
	// uploads tells, by the cookie of its rename, whether a staged file replaces another.
	uploads map[uint32]bool
}

func newTree(fd int, root string, recursive bool, emit func(engine.FileEvent) error) (*tree, error) {
	t := &tree{
		fd: fd, root: root, recursive: recursive, emit: emit, buffer: make([]byte, 4<<10),
		folders: map[descriptor]string{}, leaving: map[descriptor]struct{}{}, uploads: map[uint32]bool{},
	}
	return t, t.add(".", false)
}

// add watches a folder. With announce, it reports what was put there before the watch began.
func (t *tree) add(name string, announce bool) error {
	path, mask := filepath.Join(t.root, name), uint32(watchMask)
	if name != "." {
		mask |= unix.IN_DONT_FOLLOW
	}
	added, err := unix.InotifyAddWatch(t.fd, path, mask)
	switch {
	case errors.Is(err, syscall.ENOSPC) || len(t.folders) > guestapi.MaxWatchedDirs:
		return engine.Errorf(engine.CodeFailedPrecondition,
			"%s has more folders than the sandbox can watch (at most %d): watch a part of it", t.root, guestapi.MaxWatchedDirs)
	case name != "." && (errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.ENOTDIR)):
		return nil // It has gone again, and its parent says so.
	case err != nil:
		return &fs.PathError{Op: "watch", Path: path, Err: err}
	}
	if name != "." && t.folders[descriptor(added)] == "." {
		return nil // a mount of the root within itself
	}
	t.folders[descriptor(added)] = name
	delete(t.leaving, descriptor(added))
	if !t.recursive {
		return nil
	}
	entries, _ := os.ReadDir(path) // as above
	for _, entry := range entries {
		if err := t.found(filepath.Join(name, entry.Name()), entry, announce); err != nil {
			return err
		}
	}
	return nil
}

func (t *tree) found(name string, entry fs.DirEntry, announce bool) error {
	if strings.HasPrefix(entry.Name(), stagedPrefix) {
		return nil
	}
	if announce {
		kinds := []engine.FileEventType{engine.FileCreated}
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
			kinds = append(kinds, engine.FileWritten)
		}
		if err := t.report(name, kinds...); err != nil {
			return err
		}
	}
	if entry.IsDir() {
		return t.add(name, announce)
	}
	return nil
}

func (t *tree) report(name string, kinds ...engine.FileEventType) error {
	for _, kind := range kinds {
		if err := t.emit(engine.FileEvent{Type: kind, Name: name}); err != nil {
			return err
		}
	}
	return nil
}

// drain reads until the kernel has no more. An error ends the watch.
func (t *tree) drain() error {
	for {
		n, err := unix.Read(t.fd, t.buffer)
		if errors.Is(err, syscall.EAGAIN) {
			break
		} else if err != nil {
			return err
		}
		for rest := t.buffer[:n]; len(rest) > 0; {
			field := func(index int) uint32 { return binary.NativeEndian.Uint32(rest[4*index:]) }
			end := unix.SizeofInotifyEvent + int(field(3))
			if err := t.handle(descriptor(field(0)), field(1), field(2), unix.ByteSliceToString(rest[unix.SizeofInotifyEvent:end])); err != nil {
				return err
			}
			rest = rest[end:]
		}
	}
	for gone := range t.leaving {
		_, _ = unix.InotifyRmWatch(t.fd, uint32(gone))
		delete(t.folders, gone)
	}
	clear(t.leaving)
	return nil
}

func (t *tree) handle(from descriptor, mask, cookie uint32, base string) error {
	folder, known := t.folders[from]
	name := filepath.Join(folder, base)
	switch {
	case mask&unix.IN_Q_OVERFLOW != 0:
		return errOverflow
	case mask&unix.IN_IGNORED != 0:
		delete(t.folders, from)
	case !known, base == "" && folder != ".": // The watch on the folder's parent reports this event.
	case strings.HasPrefix(base, stagedPrefix):
		if mask&unix.IN_MOVED_FROM != 0 && len(t.uploads) < guestapi.MaxPendingEvents {
			t.uploads[cookie] = strings.HasPrefix(base, replacingPrefix)
		}
	case mask&(unix.IN_CREATE|unix.IN_MOVED_TO) != 0:
		return t.arrived(name, mask, cookie)
	case mask&unix.IN_MOVED_FROM != 0:
		if mask&unix.IN_ISDIR != 0 {
			t.markLeaving(name)
		}
		return t.report(name, engine.FileRenamed)
	case mask&unix.IN_MOVE_SELF != 0:
		return cmp.Or[error](t.report(name, engine.FileRenamed), engine.Errorf(engine.CodeNotFound,
			"the watch has ended, because %s was moved: watch its new path", t.root))
	case mask&(unix.IN_DELETE|unix.IN_DELETE_SELF|unix.IN_UNMOUNT) != 0:
		return t.report(name, engine.FileRemoved)
	case mask&unix.IN_MODIFY != 0:
		return t.report(name, engine.FileWritten)
	case mask&unix.IN_ATTRIB != 0:
		return t.report(name, engine.FileAltered)
	}
	return nil
}

// arrived reports an upload as what it did to the file, and not as the rename that it ends with.
func (t *tree) arrived(name string, mask, cookie uint32) error {
	if replaces, uploaded := t.uploads[cookie]; uploaded {
		if delete(t.uploads, cookie); replaces {
			return t.report(name, engine.FileWritten)
		}
		return t.report(name, engine.FileCreated, engine.FileAltered, engine.FileWritten)
	}
	if err := t.report(name, engine.FileCreated); err != nil || !t.recursive || mask&unix.IN_ISDIR == 0 {
		return err
	}
	return t.add(name, mask&unix.IN_CREATE != 0)
}

func (t *tree) markLeaving(name string) {
	for watched, folder := range t.folders {
		if folder == name || strings.HasPrefix(folder, name+"/") {
			t.leaving[watched] = struct{}{}
		}
	}
}
