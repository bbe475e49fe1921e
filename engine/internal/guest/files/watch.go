package files

import (
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
)

// maxPendingBytes bounds the names in a watch's queue.
const maxPendingBytes = 2 << 20

// Watch collects the changes in a folder. It does nothing between them.
type Watch struct {
	target  Target
	options guestapi.WatchOptions
	inotify *os.File
	raw     syscall.RawConn
	changed chan struct{}

	mu           sync.Mutex
	tree         *tree
	pending      []engine.FileEvent
	pendingBytes int
	ended        error
}

// Watch starts to watch the folder.
func (t Target) Watch(options guestapi.WatchOptions) (*Watch, error) {
	if err := requireWatchable(t.path, options.Remote); err != nil {
		return nil, err
	}
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil, engine.Errorf(engine.CodeFailedPrecondition, "the sandbox cannot start another watch (%v): end some", err)
	}
	w := &Watch{target: t, options: options, inotify: os.NewFile(uintptr(fd), "inotify"), changed: make(chan struct{}, 1)}
	if w.tree, err = newTree(fd, t.path, options.Recursive, w.queue); err == nil {
		w.raw, err = w.inotify.SyscallConn()
	}
	if err != nil {
		w.Close()
		return nil, err
	}
	go func() {
		defer w.Close()
		_ = w.raw.Read(func(uintptr) bool { return w.collect() }) // It fails only once the watch is closed.
	}()
	return w, nil
}

func requireWatchable(path string, remote bool) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return engine.Errorf(engine.CodeInvalidRequest, "%s is not a folder: watch the folder that it is in", path)
	}
	var disk unix.Statfs_t
	if err := unix.Statfs(path, &disk); err != nil {
		return &fs.PathError{Op: "statfs", Path: path, Err: err}
	}
	switch disk.Type {
	case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.FUSE_SUPER_MAGIC:
		if !remote {
			return engine.Errorf(engine.CodeInvalidRequest,
				"%s is on a network filesystem, where a watch misses changes: watch a local folder", path)
		}
	}
	return nil
}

// collect reads what the kernel has, and reports whether the watch has ended. The descriptor must be held open.
func (w *Watch) collect() (ended bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ended == nil {
		w.ended = w.tree.drain()
	}
	select {
	case w.changed <- struct{}{}:
	default:
	}
	return w.ended != nil
}

func (w *Watch) queue(event engine.FileEvent) error {
	if last := len(w.pending) - 1; last >= 0 && w.pending[last] == event {
		return nil
	}
	if len(w.pending) == guestapi.MaxPendingEvents || w.pendingBytes > maxPendingBytes {
		return errOverflow
	}
	w.pending, w.pendingBytes = append(w.pending, event), w.pendingBytes+len(event.Name)
	return nil
}

// Changed signals that Take may have something.
func (w *Watch) Changed() <-chan struct{} { return w.changed }

// Take hands over the events up to now, until visit returns false. If there are none, it returns what ended the watch, if anything has.
func (w *Watch) Take(visit func(guestapi.WatchEvent) (more bool)) (taken int, err error) {
	w.mu.Lock()
	// The reader may not have run yet, and the caller expects the changes that it has just made.
	_ = w.raw.Control(func(uintptr) {
		if w.ended == nil {
			w.ended = w.tree.drain()
		}
	})
	defer func() {
		ended := w.ended != nil
		if w.mu.Unlock(); ended {
			w.Close()
		}
	}()
	if len(w.pending) == 0 {
		return 0, w.ended
	}
	describe := w.describer()
	for more := true; more && taken < len(w.pending); taken++ {
		event := w.pending[taken]
		more = visit(guestapi.WatchEvent{FileEvent: event, Details: describe(event)})
		w.pendingBytes -= len(event.Name)
	}
	w.pending = append([]engine.FileEvent(nil), w.pending[taken:]...)
	return taken, nil
}

func (w *Watch) describer() func(engine.FileEvent) *guestapi.FileDetails {
	if !w.options.Details {
		return func(engine.FileEvent) *guestapi.FileDetails { return nil }
	}
	names := w.target.accounts.Names()
	return func(event engine.FileEvent) *guestapi.FileDetails {
		details, err := inspect(filepath.Join(w.target.path, event.Name), false, names)
		if err != nil || event.Type == engine.FileRemoved || event.Type == engine.FileRenamed {
			return nil
		}
		return &details
	}
}

// Close stops collecting. It may be repeated.
func (w *Watch) Close() { _ = w.inotify.Close() }
