// Package pages moves bulk data between pipes, sockets and files by reference, since a copy is expensive in an emulated guest.
// Where that cannot be done it takes less than it was asked for, or nothing, and the caller copies the rest.
package pages

import (
	"cmp"
	"errors"
	"io"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// WorthBytes is the least that is cheaper to move than to copy.
const WorthBytes = 64 << 10

// Run is bytes that wait in a pipe of their own. The nil Run is empty. Only clone may be called while Close is.
type Run struct {
	size int

	mu   sync.Mutex
	pipe *pipe // nil once closed
}

func newRun() *Run {
	if p := openPipe(); p != nil {
		return &Run{pipe: p}
	}
	return nil
}

// FromPipe takes up to limit bytes of what a pipe holds now. A failure is left for the next read to meet.
func FromPipe(source, limit int) *Run {
	r := newRun()
	if r != nil {
		r.size, _ = splice(source, r.pipe.in, limit)
	}
	return r.orNil()
}

// FromFile takes up to limit bytes from a file's offset on. A failure is left for the next read to meet.
func FromFile(file *os.File, limit int) *Run {
	raw := rawOf(file)
	if raw == nil {
		return nil
	}
	r := newRun()
	if r != nil {
		_ = raw.Control(func(fd uintptr) { r.size, _ = splice(int(fd), r.pipe.in, limit) })
	}
	return r.orNil()
}

// fromSocket puts all of head into a Run, and then waits for up to limit bytes. A failure is left for the next read to meet.
func fromSocket(socket syscall.RawConn, head []byte, limit int) *Run {
	r := newRun()
	if r == nil {
		return nil
	}
	if r.size, _ = unix.Write(r.pipe.in, head); r.size != len(head) {
		r.Close()
		return nil
	}
	limit += len(head)
	_ = socket.Read(func(fd uintptr) bool {
		for r.size < limit {
			n, err := splice(int(fd), r.pipe.in, limit-r.size)
			if r.size += n; n == 0 {
				return !errors.Is(err, unix.EAGAIN) || r.pipe.full()
			}
		}
		return true
	})
	return r.orNil()
}

// absorb moves the first bytes of next to the end of r, as many as fit.
func (r *Run) absorb(next *Run) {
	r.pipe.enlarge()
	n, _ := splice(next.pipe.out, r.pipe.in, next.size)
	r.size, next.size = r.size+n, next.size-n
}

func (r *Run) orNil() *Run {
	if r.Len() == 0 {
		r.Close()
		return nil
	}
	return r
}

// Len is the number of its bytes. Writing or closing it does not change that.
func (r *Run) Len() int {
	if r == nil {
		return 0
	}
	return r.size
}

// clone returns another Run of the same pages.
func (r *Run) clone() (*Run, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.pipe == nil {
		return nil, os.ErrClosed
	}
	p, err := openNeededPipe()
	if err != nil {
		return nil, err
	}
	if n, err := unix.Tee(r.pipe.out, p.in, r.size, unix.SPLICE_F_NONBLOCK); int(n) != r.size {
		p.close()
		return nil, errors.Join(io.ErrShortWrite, err)
	}
	return &Run{pipe: p, size: r.size}, nil
}

// moveTo writes the bytes and closes the Run. A destination with a descriptor must not block.
func (r *Run) moveTo(destination io.Writer) error {
	if r.Len() == 0 {
		r.Close()
		return nil
	}
	raw := rawOf(destination)
	if raw == nil {
		return r.copyTo(destination)
	}
	left := r.size
	defer func() { r.release(left == 0) }()
	return writeAll(raw, func(fd int) (done bool, err error) {
		n, err := splice(r.pipe.out, fd, left)
		left -= n
		return left == 0, os.NewSyscallError("splice", err)
	})
}

func (r *Run) copyTo(destination io.Writer) error {
	data := make([]byte, r.size)
	n, err := unix.Read(r.pipe.out, data)
	if r.Close(); n != len(data) {
		return errors.Join(io.ErrUnexpectedEOF, err)
	}
	_, err = destination.Write(data)
	return err
}

// Close drops the bytes. It may be repeated.
func (r *Run) Close() {
	if r != nil {
		r.release(r.size == 0)
	}
}

func (r *Run) release(empty bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.pipe == nil:
	case empty:
		r.pipe.recycle()
	default:
		r.pipe.close()
	}
	r.pipe = nil
}

// rawOf returns nil for a stream that has no descriptor.
func rawOf(stream any) syscall.RawConn {
	if conn, ok := stream.(syscall.Conn); ok {
		if raw, err := conn.SyscallConn(); err == nil {
			return raw
		}
	}
	return nil
}

// writeAll repeats write until it is done, and waits for the descriptor to be writable in between.
func writeAll(destination syscall.RawConn, write func(fd int) (done bool, err error)) (err error) {
	closed := destination.Write(func(fd uintptr) bool {
		var done bool
		for err = nil; !done && err == nil; {
			done, err = write(int(fd))
		}
		return !errors.Is(err, unix.EAGAIN)
	})
	return cmp.Or(closed, err)
}
