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
	joined  joinedThread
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

// Child is a process that a Reaper started.
type Child struct {
	PID int
	// OwnPID is its id in its own namespace, which is the one that the user's commands see.
	OwnPID int
	Ended  <-chan syscall.WaitStatus
}

// Spawn holds the lock so that a child cannot be collected before it is known.
func (r *Reaper) Spawn(program string, args []string, attr *syscall.ProcAttr) (child Child, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	fork := func() {
		// A child inherits its thread's timer slack, which is coarse on the threads that the runtime's monitor made.
		const usualSlack = 50 * time.Microsecond
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(usualSlack), 0, 0, 0)
		child.PID, err = syscall.ForkExec(program, args, attr)
	}
	if r.joined == nil {
		fork()
		child.OwnPID = child.PID
	} else {
		r.joined.run(fork)
		child.OwnPID = innermostPID(child.PID)
	}
	if err != nil {
		return Child{}, err
	}
	ended := make(chan syscall.WaitStatus, 1)
	r.waiting[child.PID], child.Ended = ended, ended
	return child, nil
}

// Join makes later children start in the pid and mount namespaces of a process, until Leave.
func (r *Reaper) Join(pid int) (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.joined, err = joinNamespaces(pid)
	return err
}

// Leave undoes Join.
func (r *Reaper) Leave() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.joined != nil {
		close(r.joined)
		r.joined = nil
	}
}
