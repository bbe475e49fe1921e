package relay

import (
	"errors"
	"fmt"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/client"
	"example.com/space/engine/lib/termtext"
)

// quietOutage is how long the engine may be away before the user is told.
const quietOutage = 1500 * time.Millisecond

// watchOutages tells the user why nothing happens, and how to leave.
func (r *relay) watchOutages() {
	var overdue <-chan time.Time
	for {
		select {
		case reconnecting := <-r.session.Reconnecting():
			switch {
			case !reconnecting:
				overdue = nil
				if r.away.Swap(false) {
					r.tell("reconnected")
				}
			case overdue == nil:
				overdue = time.After(quietOutage)
			}
		case <-overdue:
			r.away.Store(true)
			way := "Ctrl-C leaves"
			if r.keyboardTaken.Load() {
				way = "Ctrl-P Ctrl-Q detaches"
			}
			r.tell("the engine is away, reconnecting (" + way + ")")
		case <-r.done:
			return
		}
	}
}

// reportState says that the sandbox has been paused, suspended or woken. Unlike an outage, that can last long, so it is
// also written when stderr is not a terminal.
func (r *relay) reportState(event engine.Event) { r.report(event.Message) }

func (r *relay) report(news string) {
	if r.Console.ErrIsTerminal() {
		r.tell(termtext.Line(news))
	} else {
		r.Console.Noticef("space: %s", termtext.Line(news))
	}
}

// tell writes a notice only if stderr is a terminal. The terminal may be in raw mode, with the cursor in the middle of
// a line.
func (r *relay) tell(news string) {
	if r.Console.ErrIsTerminal() {
		fmt.Fprintf(r.Console.Err, "\r\nspace: %s\r\n", news)
	}
}

// outOfReach reports whether a request failed because the engine, or the sandbox's worker, is away.
func outOfReach(err error) bool {
	return errors.Is(err, client.ErrUnreachable) || engine.CodeOf(err) == engine.CodeServiceUnavailable
}
