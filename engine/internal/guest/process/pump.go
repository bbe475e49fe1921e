package process

import (
	"errors"
	"io"
	"os"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"example.com/space/engine/internal/guest/pages"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/lib/termtext"
)

const (
	// characterWait is how long the start of a character is held back for its rest.
	characterWait = 50 * time.Millisecond
	// A pipe that delivers busyPipeBytes at once is grown to largePipeBytes.
	busyPipeBytes  = 16 << 10
	largePipeBytes = 1 << 20
	// terminalBacklog bounds the bytes that a terminal holds beyond those that it reports as readable.
	terminalBacklog = 128 << 10
)

// pump moves one stream of a process into its log.
type pump struct {
	source *os.File
	kind   guestapi.FrameType
	log    *outputLog

	tail  []byte // an incomplete character
	grown bool

	flushing atomic.Bool
	flushed  chan struct{}
	// done is closed once the source has ended, and all that it held is in the log.
	done chan struct{}
}

func startPump(source *os.File, kind guestapi.FrameType, log *outputLog) *pump {
	p := &pump{source: source, kind: kind, log: log, flushed: make(chan struct{}), done: make(chan struct{})}
	go p.run()
	return p
}

// flush returns once the log has what the source holds now. It is called at most once.
func (p *pump) flush() {
	p.flushing.Store(true)
	_ = p.source.SetReadDeadline(time.Unix(1, 0))
	select {
	case <-p.flushed:
	case <-p.done:
	}
}

func (p *pump) run() {
	defer close(p.done)
	defer p.source.Close()
	if p.follow() && p.drain() {
		p.releaseTail()
		p.flushing.Store(false)
		close(p.flushed)
		p.follow()
	}
	p.releaseTail()
}

// follow reads until flush is called, and reports whether the source is still open.
func (p *pump) follow() bool {
	raw, err := p.source.SyscallConn()
	if err != nil {
		return false
	}
	// A deadline set here could undo that of flush, so the flag is read after each.
	for timed := true; ; {
		if holding := len(p.tail) > 0; holding {
			_ = p.source.SetReadDeadline(time.Now().Add(characterWait))
			timed = true
		} else if timed {
			_ = p.source.SetReadDeadline(time.Time{})
			timed = false
		}
		if p.flushing.Load() {
			return true
		}
		var readErr error
		err := raw.Read(func(fd uintptr) bool {
			_, readErr = p.read(int(fd))
			return !errors.Is(readErr, unix.EAGAIN)
		})
		switch {
		case errors.Is(err, os.ErrDeadlineExceeded):
			timed = true // also if it was the deadline of flush, which may land late
			p.expireTail()
		case err != nil || readErr != nil:
			return false
		}
	}
}

// expireTail looks once more before it cuts a character, since a busy machine can outlast the deadline with the rest at hand.
func (p *pump) expireTail() {
	err := control(p.source, func(fd int) error {
		_, err := p.read(fd)
		return err
	})
	if err != nil {
		p.releaseTail()
	}
}

// drain reads without waiting, and stops even if a daemon keeps writing. It reports whether the source is still open.
func (p *pump) drain() bool {
	err := control(p.source, func(fd int) error {
		held, _ := unix.IoctlGetUint32(fd, unix.TIOCINQ)
		for left := int(held) + terminalBacklog; left > 0; {
			n, err := p.read(fd)
			if err != nil {
				return err
			}
			left -= n
		}
		return nil
	})
	return err == nil || errors.Is(err, unix.EAGAIN)
}

// read puts at most one chunk into the log.
func (p *pump) read(fd int) (int, error) {
	if p.grown {
		if n := p.move(fd); n > 0 {
			return n, nil
		}
	}
	return p.copy(fd)
}

// move takes a large chunk by reference, but for its last bytes, which show whether a character is cut.
func (p *pump) move(fd int) int {
	const lastBytes = utf8.UTFMax - 1
	held, _ := unix.IoctlGetUint32(fd, unix.TIOCINQ)
	if held < pages.WorthBytes {
		return 0
	}
	body := pages.FromPipe(fd, min(int(held), guestapi.MaxChunkBytes-len(p.tail))-lastBytes)
	if body == nil {
		return 0
	}
	last := make([]byte, lastBytes)
	n, _ := unix.Read(fd, last) // they are there, unless the process reads its own output
	last = last[:max(n, 0)]
	whole := termtext.WholeCharacters(last)
	head := append(make([]byte, guestapi.NumberedHeaderBytes), p.tail...)
	p.tail = append(p.tail[:0], last[whole:]...)
	p.log.addFrame(p.kind, pages.Payload{Head: head, Body: body, Tail: last[:whole]})
	return body.Len() + len(last)
}

// copy takes a buffer only for the moment, so that a quiet process holds none.
func (p *pump) copy(fd int) (int, error) {
	buffer := frameBuffers.Get().(*frameBuffer)
	data := buffer[guestapi.NumberedHeaderBytes:]
	held := copy(data, p.tail)
	n, err := unix.Read(fd, data[held:])
	if n <= 0 {
		frameBuffers.Put(buffer)
		switch {
		case err == nil:
			return 0, io.EOF
		case errors.Is(err, unix.EINTR):
			return 0, nil
		}
		return 0, err
	}
	if n >= busyPipeBytes && !p.grown {
		p.grown = true
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETPIPE_SZ, largePipeBytes)
	}
	data = data[:held+n]
	whole := termtext.WholeCharacters(data)
	p.tail = append(p.tail[:0], data[whole:]...)
	if whole == 0 {
		frameBuffers.Put(buffer)
	} else {
		p.log.add(p.kind, buffer, whole)
	}
	return n, nil
}

func (p *pump) releaseTail() {
	if len(p.tail) > 0 {
		buffer := frameBuffers.Get().(*frameBuffer)
		p.log.add(p.kind, buffer, copy(buffer[guestapi.NumberedHeaderBytes:], p.tail))
		p.tail = p.tail[:0]
	}
}
