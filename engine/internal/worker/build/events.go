package build

import (
	"encoding/json"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/lib/termtext"
)

// Limits on a build's log, in encoded bytes. The start and finish events of steps are always kept.
const (
	stepOutputBytes = 4 << 20
	allOutputBytes  = 16 << 20
	// Past those limits, the last tailBytes of each step's output are kept, up to allTailBytes in total.
	tailBytes        = 16 << 10
	allTailBytes     = 4 << 20
	allTransferBytes = 4 << 20
	allNoticeBytes   = 1 << 20

	// maxRefusals is how many refused destinations one step names.
	maxRefusals = 10
)

// events numbers a build's events, and keeps a flood of one kind from displacing the others.
type events struct {
	file *logFile
	// refusals counts the build's connections and requests that the gateway has denied.
	refusals atomic.Int64

	mu                                sync.Mutex
	seq                               engine.Seq
	output, tails, transfers, notices budget
	step                              stepEvents
}

type stepEvents struct {
	running *engine.BuildStep
	output  budget
	refused map[string]bool
	// tail is the end of the output that went beyond the budget.
	tail engine.BuildEvent
}

// budget is the bytes that are left. The last event may overdraw it.
type budget int

func newEvents(file *logFile) *events {
	return &events{
		file: file, output: allOutputBytes, tails: allTailBytes, transfers: allTransferBytes, notices: allNoticeBytes,
		step: newStepEvents(),
	}
}

func newStepEvents() stepEvents {
	return stepEvents{output: stepOutputBytes, refused: map[string]bool{}}
}

func (e *events) emit(event engine.BuildEvent) {
	e.mu.Lock()
	defer e.mu.Unlock()
	switch event.Type {
	case engine.BuildOutput:
		e.keepOutput(event)
	case engine.BuildTransfer:
		e.write(event, &e.transfers)
	case engine.BuildNotice:
		e.write(event, &e.notices)
	default:
		e.endStep()
		e.write(event)
		if event.Type == engine.BuildStepStarted {
			e.step.running = event.Step
		}
	}
}

func (e *events) unfinishedStep() *engine.BuildStep {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.step.running
}

func (e *events) keepOutput(event engine.BuildEvent) {
	if e.write(event, &e.output, &e.step.output) {
		return
	}
	if e.step.tail.Type == "" {
		e.write(noticeOf("this step has written more than a build's log keeps: the last %d KiB follow when it ends",
			tailBytes>>10), &e.notices)
	}
	text := e.step.tail.Text + event.Text
	event.Text = strings.Clone(strings.ToValidUTF8(text[max(0, len(text)-tailBytes):], ""))
	e.step.tail = event
}

func (e *events) endStep() {
	if e.step.tail.Text != "" {
		e.write(e.step.tail, &e.tails)
	}
	e.step = newStepEvents()
}

// flush writes the buffered tail of a step that never finished.
func (e *events) flush() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.endStep()
}

// write reports whether the event was within the budgets. On a full disk the event is lost, and the build fails
// elsewhere.
func (e *events) write(event engine.BuildEvent, budgets ...*budget) bool {
	for _, left := range budgets {
		if *left <= 0 {
			return false
		}
	}
	event.Seq, event.Time = e.seq+1, time.Now().UTC()
	line, _ := json.Marshal(event) // it has nothing that cannot be encoded
	if e.file.append(append(line, '\n')) {
		e.seq++
	}
	for _, left := range budgets {
		*left -= budget(len(line))
	}
	return true
}

func noticeOf(format string, args ...any) engine.BuildEvent {
	return engine.BuildEvent{Type: engine.BuildNotice, Text: guestapi.Printable(fmt.Sprintf(format, args...))}
}

func (e *events) notice(format string, args ...any) { e.emit(noticeOf(format, args...)) }

// decision logs each denied destination once, since a program seldom says why it could not connect.
func (e *events) decision(decision engine.NetworkDecision) {
	if decision.Action == engine.NetworkMask {
		e.notice("%s, from %s", decision.Reason, decision.Host)
	}
	if decision.Action != engine.NetworkDeny {
		return
	}
	e.refusals.Add(1)
	destination := decision.Host
	if decision.Port != 0 {
		destination = net.JoinHostPort(decision.Host, strconv.Itoa(int(decision.Port)))
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	refused := e.step.refused
	if refused[destination] || len(refused) > maxRefusals {
		return
	}
	notice := noticeOf("the network refused %s: %s", destination, decision.Reason)
	if refused[destination] = true; len(refused) > maxRefusals {
		notice = noticeOf("the network refused more destinations in this step, which are not listed")
	}
	e.write(notice, &e.notices)
}

// stepOutput turns a step's output into events, without splitting a UTF-8 character.
type stepOutput struct {
	events *events
	step   engine.BuildStep

	mu      sync.Mutex
	partial []byte
}

func (o *stepOutput) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	text := append(o.partial, data...)
	whole := termtext.WholeCharacters(text)
	o.partial = append([]byte(nil), text[whole:]...)
	if whole > 0 {
		o.events.emit(engine.BuildEvent{Type: engine.BuildOutput, Step: &o.step, Text: strings.ToValidUTF8(string(text[:whole]), "\uFFFD")})
	}
	return len(data), nil
}
