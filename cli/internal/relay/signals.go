package relay

import (
	"context"
	"errors"
	"os"
	"syscall"
	"time"

	"example.com/space/engine"
)

// Signals are those that a relay passes on.
var Signals = []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2}

const (
	// maxStopRequests is how many times SIGINT or SIGTERM is sent before the relay stops asking, as in docker.
	maxStopRequests = 3
	// terminalGrace is how long a process that has the keyboard gets to act on a request to stop. Shells ignore them.
	terminalGrace = 2 * time.Second
	abandonWait   = 5 * time.Second
)

func (r *relay) wait() (engine.Exit, error) {
	stopRequests := 0
	for {
		select {
		case end := <-r.outcomes:
			return end.exit, end.err
		case received := <-r.Signals:
			sig := received.(syscall.Signal)
			if sig == syscall.SIGINT || sig == syscall.SIGTERM {
				stopRequests++
			}
			endsTerminal := r.raw && stops(sig)
			if stopRequests == maxStopRequests || endsTerminal && r.Role != Command || stops(sig) && r.away.Load() {
				return engine.Exit{}, Left(sig)
			}
			if endsTerminal {
				time.AfterFunc(terminalGrace, func() { r.finish(engine.Exit{}, Left(sig)) })
			}
			r.background(func() { r.pass(sig) })
		}
	}
}

func stops(sig syscall.Signal) bool { return sig != syscall.SIGUSR1 && sig != syscall.SIGUSR2 }

// pass forwards a signal, and stops the relay if the engine is unreachable. Any other failure means that the process
// has ended, which its output stream reports.
func (r *relay) pass(sig syscall.Signal) {
	if err := r.session.Signal(engine.Signal(sig)); outOfReach(err) && stops(sig) {
		r.finish(engine.Exit{}, Left(sig))
	}
}

// abandon signals a process whose output will no longer be read, as a closed pipe or terminal would.
func (r *relay) abandon(why error) {
	_, left := errors.AsType[Left](why)
	unheard := left || errors.Is(why, errOutput) || errors.Is(why, context.Canceled)
	if !unheard || r.Role == Visitor {
		return
	}
	sig := engine.SignalKill
	if r.Terminal {
		sig = engine.Signal(syscall.SIGHUP)
	}
	sent := make(chan error, 1)
	go func() { sent <- r.session.Signal(sig) }()
	select {
	case err := <-sent:
		if !outOfReach(err) {
			return
		}
	case <-time.After(abandonWait):
	}
	r.tell("the command may still be running: `space ps` shows it once the engine is back")
}
