package process

import (
	"errors"
	"os"
	"regexp"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"
)

// joinedThread runs functions on a thread that is in another process's mount namespace, and whose children are born in
// that process's pid namespace. Closing it ends the thread.
type joinedThread chan func()

func joinNamespaces(pid int) (joinedThread, error) {
	process, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(process)
	thread := make(joinedThread)
	go func() {
		runtime.LockOSThread() // never unlocked, so that no other goroutine gets it
		for call := range thread {
			call()
		}
	}()
	thread.run(func() {
		err = errors.Join(unix.Unshare(unix.CLONE_FS), unix.Setns(process, unix.CLONE_NEWNS|unix.CLONE_NEWPID))
	})
	if err != nil {
		close(thread)
		return nil, err
	}
	return thread, nil
}

func (t joinedThread) run(call func()) {
	done := make(chan struct{})
	t <- func() {
		defer close(done)
		call()
	}
	<-done
}

var innermostField = regexp.MustCompile(`(?m)^NSpid:.*\t(\d+)$`)

func innermostPID(pid int) int {
	status, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/status")
	if match := innermostField.FindSubmatch(status); match != nil {
		pid, _ = strconv.Atoi(string(match[1])) // the kernel wrote it
	}
	return pid
}
