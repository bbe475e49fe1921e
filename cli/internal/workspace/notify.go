package workspace

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// notifier reports changes in folders of the host, through inotify.
type notifier struct {
	file   *os.File
	events chan []fileEvent

	mu sync.Mutex
	// names has what each watch was added as.
	names map[int32]string
}

// fileEvent is a change of an entry of a watched folder. If events were lost, there is one with IN_Q_OVERFLOW.
type fileEvent struct {
	folder, name string
	mask         uint32
}

func newNotifier() (*notifier, error) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil, fmt.Errorf("cannot watch the folder (%w): raise the sysctl fs.inotify.max_user_instances", err)
	}
	n := &notifier{file: os.NewFile(uintptr(fd), "inotify"), events: make(chan []fileEvent), names: map[int32]string{}}
	go n.read()
	return n, nil
}

// add reports whether the folder is new to it.
func (n *notifier) add(dir, as string) (isNew bool, err error) {
	const mask = unix.IN_CLOSE_WRITE | unix.IN_MODIFY | unix.IN_ATTRIB | unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE |
		unix.IN_ONLYDIR | unix.IN_DONT_FOLLOW | unix.IN_EXCL_UNLINK
	raw, err := n.file.SyscallConn()
	if err != nil {
		return false, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	var watch int
	if closed := raw.Control(func(fd uintptr) { watch, err = unix.InotifyAddWatch(int(fd), dir, mask) }); closed != nil {
		return false, closed
	}
	switch {
	case errors.Is(err, unix.ENOSPC):
		return false, errors.New("the project has more folders than can be watched: " +
			"raise the sysctl fs.inotify.max_user_watches, or list some in .spaceignore")
	case err != nil: // it has gone, which its parent's watch reports
		return false, nil
	}
	_, known := n.names[int32(watch)]
	n.names[int32(watch)] = as
	return !known, nil
}

func (n *notifier) read() {
	defer close(n.events)
	for buffer := make([]byte, 64<<10); ; {
		size, err := n.file.Read(buffer)
		if err != nil {
			return
		}
		var events []fileEvent
		n.mu.Lock()
		for rest := buffer[:size]; len(rest) > 0; {
			var header unix.InotifyEvent
			used, _ := binary.Decode(rest, binary.NativeEndian, &header) // the kernel writes whole events
			name := bytes.TrimRight(rest[used:used+int(header.Len)], "\x00")
			events, rest = append(events, fileEvent{n.names[header.Wd], string(name), header.Mask}), rest[used+int(header.Len):]
			if header.Mask&unix.IN_IGNORED != 0 {
				delete(n.names, header.Wd)
			}
		}
		n.mu.Unlock()
		n.events <- events
	}
}

func (n *notifier) close() {
	n.file.Close()
	for range n.events { // until read has returned
	}
}
