package pages

import (
	"errors"
	"os"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

const (
	// pipeBytes gives a pipe 128 slots. A slot holds a page or less.
	pipeBytes = 512 << 10
	// largePipeBytes holds a MiB that arrived in parts of pages.
	largePipeBytes = 2 << 20
	// maxPipes keeps descriptors for the agent's other work.
	maxPipes = 1024
)

type pipe struct {
	out, in int
	large   bool
}

var (
	openPipes atomic.Int32
	// sparePipes are empty, and few because each start of a process copies the agent's descriptors.
	sparePipes = make(chan *pipe, 6)
)

// openPipe returns nil if there is none to be had.
func openPipe() *pipe {
	if openPipes.Load() >= maxPipes {
		return nil
	}
	p, _ := openNeededPipe()
	return p
}

func openNeededPipe() (*pipe, error) {
	select {
	case spare := <-sparePipes:
		return spare, nil
	default:
	}
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC|unix.O_NONBLOCK); err != nil {
		return nil, os.NewSyscallError("pipe2", err)
	}
	openPipes.Add(1)
	p := &pipe{out: ends[0], in: ends[1]}
	if _, err := unix.FcntlInt(uintptr(p.in), unix.F_SETPIPE_SZ, pipeBytes); err != nil {
		p.close()
		return nil, os.NewSyscallError("fcntl", err)
	}
	return p, nil
}

// enlarge leaves the pipe as it is if the kernel refuses.
func (p *pipe) enlarge() {
	if !p.large {
		p.large = true
		_, _ = unix.FcntlInt(uintptr(p.in), unix.F_SETPIPE_SZ, largePipeBytes)
	}
}

func (p *pipe) full() bool {
	ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(p.in), Events: unix.POLLOUT}}, 0)
	return ready < 1
}

func (p *pipe) recycle() {
	select {
	case sparePipes <- p:
	default:
		p.close()
	}
}

func (p *pipe) close() {
	_ = unix.Close(p.out)
	_ = unix.Close(p.in)
	openPipes.Add(-1)
}

func splice(from, to, limit int) (int, error) {
	for {
		n, err := unix.Splice(from, nil, to, nil, limit, unix.SPLICE_F_NONBLOCK)
		if !errors.Is(err, unix.EINTR) {
			return max(int(n), 0), err
		}
	}
}
