package jail

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// ProcessID identifies a process even after its pid is reused.
type ProcessID struct {
	PID       int    `json:"pid"`
	StartTime string `json:"start_time"`
	// Epoch changes when the host, or the container that stands in for it, starts again.
	Epoch string `json:"epoch"`
}

// Process is a jailed process. It outlives the engine unless it is killed.
type Process struct {
	id     ProcessID
	pidfd  *os.File
	done   chan struct{}
	status *unix.WaitStatus // set before done closes, if the process was our child
}

// The errors that Adopt returns if the process is gone.
var (
	ErrExited        = errors.New("the process has ended")
	ErrHostRestarted = errors.New("the host has restarted")
)

// Adopt takes over a process that an earlier engine started.
func Adopt(id ProcessID) (*Process, error) {
	current, err := epoch()
	if err != nil {
		return nil, err
	}
	if id.Epoch != current {
		return nil, ErrHostRestarted
	}
	pidfd, err := unix.PidfdOpen(id.PID, 0)
	if errors.Is(err, unix.ESRCH) || errors.Is(err, unix.ENOENT) || errors.Is(err, unix.EINVAL) {
		return nil, ErrExited
	} else if err != nil {
		return nil, os.NewSyscallError("pidfd_open", err)
	}
	if started, err := startTime(id.PID); err != nil || started != id.StartTime || hasEnded(uintptr(pidfd)) {
		unix.Close(pidfd)
		return nil, ErrExited
	}
	return watch(id, pidfd, false), nil
}

func watchChild(pid, pidfd int) (*Process, error) {
	started, startErr := startTime(pid)
	current, epochErr := epoch()
	process := watch(ProcessID{PID: pid, StartTime: started, Epoch: current}, pidfd, true)
	if err := errors.Join(startErr, epochErr); err != nil {
		process.Kill()
		return nil, err
	}
	return process, nil
}

// watch waits in Go's poller, so that a VM costs the engine no thread.
func watch(id ProcessID, pidfd int, child bool) *Process {
	_ = unix.SetNonblock(pidfd, true) // cannot fail on an open descriptor
	p := &Process{id: id, pidfd: os.NewFile(uintptr(pidfd), "pidfd"), done: make(chan struct{})}
	go func() {
		defer close(p.done)
		defer p.pidfd.Close()
		_ = p.raw().Read(hasEnded) // fails only on a closed file
		var status unix.WaitStatus
		if child {
			if _, err := unix.Wait4(id.PID, &status, 0, nil); err == nil {
				p.status = &status
			}
		}
	}()
	return p
}

func hasEnded(pidfd uintptr) bool {
	for {
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}, 0)
		if err != unix.EINTR {
			return ready > 0
		}
	}
}

func (p *Process) raw() syscall.RawConn {
	raw, _ := p.pidfd.SyscallConn() // fails only on a nil file
	return raw
}

// ID returns the id to pass to Adopt.
func (p *Process) ID() ProcessID { return p.id }

// Done closes when the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Kill ends the process and waits until it is gone.
func (p *Process) Kill() {
	// Both calls fail only when it has already ended.
	_ = p.raw().Control(func(pidfd uintptr) { _ = unix.PidfdSendSignal(int(pidfd), unix.SIGKILL, nil, 0) })
	<-p.done
}

// Ending waits for the end of the process, and describes it as a verb phrase.
func (p *Process) Ending() string {
	<-p.done
	switch {
	case p.status == nil:
		return "ended"
	case p.status.Signaled():
		return "was killed by " + unix.SignalName(p.status.Signal())
	default:
		return fmt.Sprintf("exited with status %d", p.status.ExitStatus())
	}
}

func startTime(pid int) (string, error) {
	const startTimeField = 19 // counted from the field after the name
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return "", err
	}
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= startTimeField {
		return "", fmt.Errorf("/proc/%d/stat is cut short", pid)
	}
	return fields[startTimeField], nil
}

var epoch = sync.OnceValues(func() (string, error) {
	boot, bootErr := os.ReadFile("/proc/sys/kernel/random/boot_id")
	initStarted, initErr := startTime(1)
	return strings.TrimSpace(string(boot)) + "/" + initStarted, errors.Join(bootErr, initErr)
})
