package process

import (
	"os"
	"os/signal"
	"runtime"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Reaper collects every child of this program, orphans too. A program has one, and waits for no child in another way.
type Reaper struct {
	mu      sync.Mutex
	waiting map[int]chan<- syscall.WaitStatus
}

// StartReaper returns a Reaper that works for as long as the program runs.
func StartReaper() *Reaper {
	reaper := &Reaper{waiting: map[int]chan<- syscall.WaitStatus{}}
	ended := make(chan os.Signal, 1)
	signal.Notify(ended, syscall.SIGCHLD)
	go func() {
		for range ended {
			for reaper.collect() {
			}
		}
	}()
	return reaper
}

func (r *Reaper) collect() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	var status syscall.WaitStatus
	pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
	if err != nil || pid == 0 {
		return false
	}
	if waiter, known := r.waiting[pid]; known {
		delete(r.waiting, pid)
		waiter <- status
	}
	return true
}

// spawn holds the lock so that a child cannot be collected before it is known.
func (r *Reaper) spawn(program string, args []string, attr *syscall.ProcAttr) (int, <-chan syscall.WaitStatus, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	// A child inherits its thread's timer slack, which is coarse on the threads that the runtime's monitor made.
	const usualSlack = 50 * time.Microsecond
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(usualSlack), 0, 0, 0)
	pid, err := syscall.ForkExec(program, args, attr)
	if err != nil {
		return 0, nil, err
	}
	ended := make(chan syscall.WaitStatus, 1)
	r.waiting[pid] = ended
	return pid, ended, nil
}
