package process

import (
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"example.com/space/engine"
	"example.com/space/engine/internal/guest/account"
	"example.com/space/engine/internal/guest/pages"
	"example.com/space/engine/internal/guestapi"
)

const (
	// outputGrace is how long an exit waits for other processes that hold the command's output open, as tee does.
	outputGrace = 2 * time.Second
	graceTick   = 100 * time.Millisecond
	// graceBytes is how much they may write before the time that a slow reader costs them counts too.
	graceBytes = 32 << 20
)

// Process is a command, which leads a session of its own.
type Process struct {
	pid, ownPID int
	started     time.Time
	output      *outputLog
	input       *inputQueue // nil if it takes none
	terminal    *os.File
	timeout     *countdown
	frozen      atomic.Bool

	mu sync.Mutex
	// reaped is set when the command itself has exited, and ended when the wait for its output is over too.
	reaped   bool
	ended    bool
	timedOut bool
}

func endedProcess(exit engine.Exit) *Process {
	p := &Process{output: newOutputLog(), reaped: true, ended: true}
	p.output.finish(exit, false)
	return p
}

func (c Config) start(command engine.CreateCommand, defaults account.Defaults, kills *killLog) *Process {
	l, err := c.prepare(command, defaults)
	if err != nil {
		return endedProcess(failedStart(err))
	}
	streams, err := openStdio(l)
	if err != nil {
		return endedProcess(failedStart(err))
	}
	started := time.Now()
	child, err := c.Reaper.Spawn(l.program, l.Command, l.attributes(streams.child, c.Cgroup))
	if err != nil {
		streams.close()
		return endedProcess(failedStart(l.explain(err)))
	}
	p := &Process{pid: child.PID, ownPID: child.OwnPID, started: started, output: newOutputLog(), terminal: streams.terminal}
	pumps := p.connect(streams)
	p.timeout = startCountdown(time.Duration(l.Timeout), p.expire)
	go func() { p.supervise(kills.explain(p, p.reap(<-child.Ended)), streams, pumps) }()
	return p
}

func (p *Process) connect(streams *stdio) []*pump {
	if streams.terminal != nil {
		// The child's end stays open here until the exit, or a program that redirects all its streams would be hung up on.
		p.input = startInputQueue(&keyboard{terminal: streams.terminal})
		return []*pump{startPump(streams.terminal, guestapi.FrameStdout, p.output)}
	}
	// The child's ends of its output stay open here until the exit too, so that an exit wakes the agent only once.
	streams.closeChildStdin()
	if streams.stdin != nil {
		p.input = startInputQueue(inputPipe{streams.stdin})
	}
	return []*pump{
		startPump(streams.stdout, guestapi.FrameStdout, p.output),
		startPump(streams.stderr, guestapi.FrameStderr, p.output),
	}
}

func (p *Process) supervise(exit engine.Exit, streams *stdio, pumps []*pump) {
	p.timeout.cancel()
	streams.closeChild()
	if p.input != nil {
		p.input.abandon()
	}
	if p.awaitOutput(pumps) {
		p.end(exit, false)
		return
	}
	for _, pump := range pumps {
		pump.flush()
	}
	p.end(exit, true)
	for _, pump := range pumps {
		<-pump.done
	}
	p.output.close()
}

// awaitOutput waits for the streams to close, and reports whether they did so within the grace period.
// The period is counted in ticks, so that it leaves out the time in which the writers cannot run.
func (p *Process) awaitOutput(pumps []*pump) (closed bool) {
	ticker := time.NewTicker(graceTick)
	defer ticker.Stop()
	atExit, _ := p.output.progress()
	for left := outputGrace; len(pumps) > 0; {
		select {
		case <-pumps[0].done:
			pumps = pumps[1:]
		case <-ticker.C:
			if written, waiting := p.output.progress(); p.frozen.Load() || waiting && written-atExit < graceBytes {
				continue
			}
			if left -= graceTick; left <= 0 {
				return false
			}
		}
	}
	return true
}

func (p *Process) end(exit engine.Exit, outputOpen bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ended = true
	p.output.finish(exit, outputOpen)
}

// setFrozen stops or restarts the process's clocks.
func (p *Process) setFrozen(frozen bool) {
	if p.frozen.Store(frozen); frozen {
		p.timeout.pause()
	} else {
		p.timeout.resume()
	}
}

func (p *Process) reap(status syscall.WaitStatus) engine.Exit {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.reaped = true
	switch {
	case p.timedOut && status.Signaled():
		return engine.Exit{Code: engine.ExitCodeTimedOut, Status: engine.ExitTimedOut}
	case status.Signaled():
		return engine.Exit{Code: 128 + int(status.Signal()), Status: engine.ExitSignaled}
	default:
		return engine.Exit{Code: status.ExitStatus(), Status: engine.ExitExited}
	}
}

func (p *Process) expire() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.reaped {
		p.timedOut = true
		killSession(p.pid)
	}
}

// PID is 0 if the process could not start.
func (p *Process) PID() int { return p.ownPID }

// Signal signals the process's group, or with engine.SignalKill its session.
func (p *Process) Signal(signal engine.Signal) error {
	if signal < 1 || signal > engine.MaxSignal {
		return engine.Errorf(engine.CodeInvalidRequest, "%d is not a signal: give one from 1 to %d", signal, engine.MaxSignal)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.ended:
	case signal == engine.SignalKill:
		killSession(p.pid)
	default:
		_ = unix.Kill(-p.pid, unix.Signal(signal)) // fails only if the group has just ended
	}
	return nil
}

// Resize sets the size of the process's terminal.
func (p *Process) Resize(size engine.TerminalSize) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.reaped {
		return nil
	}
	if p.terminal == nil {
		return engine.Errorf(engine.CodeFailedPrecondition, "the process has no terminal to resize: start it with one (`space exec -t`)")
	}
	return resize(p.terminal, size)
}

// Write takes over input and queues it, and waits while the queue is full. It drops a named writer's repeats.
func (p *Process) Write(writer string, seq engine.Seq, data pages.Payload) error {
	if p.input != nil && p.input.write(writer, seq, data) {
		return nil
	}
	data.Body.Close()
	if p.input == nil && !p.output.complete() {
		return engine.Errorf(engine.CodeFailedPrecondition, "the process takes no input: start it with stdin open (`space exec -i`)")
	}
	return nil
}

// CloseStdin ends the input after the queued data.
func (p *Process) CloseStdin() {
	if p.input != nil {
		p.input.end()
	}
}

// InputClosed reports whether Write would drop all input from now on.
func (p *Process) InputClosed() bool { return p.input != nil && p.input.closed() }

// killSession repeats until it finds no new process: Linux cannot signal a session, and its members may fork meanwhile.
func killSession(leader int) {
	_ = unix.Kill(-leader, unix.SIGKILL)
	killed := map[int]bool{}
	for before := -1; before != len(killed); {
		before = len(killed)
		entries, _ := os.ReadDir("/proc")
		for _, entry := range entries {
			pid, err := strconv.Atoi(entry.Name())
			if err != nil {
				continue
			}
			if session, err := unix.Getsid(pid); err != nil || session != leader {
				continue
			}
			// One signal kills a whole group, however fast it forks.
			if group, err := unix.Getpgid(pid); err == nil && group > 1 {
				_ = unix.Kill(-group, unix.SIGKILL)
			}
			killed[pid] = true
		}
	}
}
