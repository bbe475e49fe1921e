package process

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
)

// blameTime is how long after a kill a command may fail because of it, as a build tool does once its other jobs have ended.
const blameTime = time.Minute

var killRecord = regexp.MustCompile(`^\d+,\d+,\d+,[^;]*;[^:]*[oO]ut of memory: Killed process (\d+) \((.*)\) total-vm:`)

// memoryKill is a process that the kernel has killed for lack of memory.
type memoryKill struct {
	pid  int
	name string
	// session is zero if the process was gone before that could be read.
	session int
	at      time.Time
}

func (k memoryKill) message() string {
	return guestapi.Printable(fmt.Sprintf("the sandbox ran out of memory, and %s was killed: "+
		"raise the limit with --memory, in `space run`, `space create` or `space update`", k.name))
}

func (k memoryKill) mayBeOf(p *Process) bool { return k.session == p.pid || k.session == 0 }

// killLog follows the kernel's log. A nil one knows of no kills.
type killLog struct {
	kernel *os.File
	// tell is called with each kill.
	tell func(memoryKill)

	mu     sync.Mutex
	recent []memoryKill
	record []byte
}

func followKills(kernel *os.File, tell func(memoryKill)) *killLog {
	if kernel == nil {
		return nil
	}
	const longestRecord = 8 << 10
	l := &killLog{kernel: kernel, tell: tell, record: make([]byte, longestRecord)}
	if raw, err := kernel.SyscallConn(); err == nil {
		go raw.Read(func(fd uintptr) bool { l.catchUp(int(fd)); return false }) //nolint:errcheck // it ends only with the program
	}
	return l
}

func (l *killLog) catchUp(fd int) {
	const kept = 64
	l.mu.Lock()
	defer l.mu.Unlock()
	for {
		n, err := unix.Read(fd, l.record)
		if errors.Is(err, unix.EPIPE) { // records were overwritten
			continue
		} else if n <= 0 {
			return
		}
		if match := killRecord.FindSubmatch(l.record[:n]); match != nil {
			kill := memoryKill{name: string(match[2]), at: time.Now()}
			kill.pid, _ = strconv.Atoi(string(match[1]))
			session, _ := unix.Getsid(kill.pid)
			kill.session = max(session, 0)
			l.recent = append(l.recent[max(0, len(l.recent)-kept):], kill)
			l.tell(kill)
		}
	}
}

// explain adds the cause to the exit of a command that failed because of a kill. A terminal has already been told of
// the kills of its other processes.
func (l *killLog) explain(p *Process, exit engine.Exit) engine.Exit {
	if l == nil || exit.Code == 0 || exit.Status == engine.ExitTimedOut {
		return exit
	}
	_ = control(l.kernel, func(fd int) error { l.catchUp(fd); return nil })
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, kill := range l.recent {
		ofChild := p.terminal == nil && kill.mayBeOf(p) && time.Since(kill.at) < blameTime
		if kill.at.After(p.started) && (kill.pid == p.pid || ofChild) {
			exit.Reason, exit.Message = engine.ReasonOutOfMemory, kill.message()
		}
	}
	return exit
}

// tellTerminals writes on the terminal of a killed process, whose shell would say only "Killed".
func (t *Table) tellTerminals(kill memoryKill) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, p := range t.processes {
		if p.terminal == nil || !kill.mayBeOf(p) || kill.pid == p.pid {
			continue
		}
		_ = control(p.terminal, func(master int) error { // fails if the terminal is closed or full
			peer, err := openPeer(master, unix.O_NONBLOCK)
			if err == nil {
				_, err = unix.Write(peer, []byte("\r\nspace: "+kill.message()+"\r\n"))
				_ = unix.Close(peer)
			}
			return err
		})
	}
}
