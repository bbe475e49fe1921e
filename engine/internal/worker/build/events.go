package build

import (
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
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

	mu                                sync.Mutex
	seq                               engine.Seq
	output, tails, transfers, notices budget
	// steps has those that have started and not finished, by their numbers.
	steps map[int]*stepEvents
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
		steps: map[int]*stepEvents{},
	}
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
	case engine.BuildStepStarted:
		e.steps[event.Step.Number] = &stepEvents{running: event.Step, output: stepOutputBytes, refused: map[string]bool{}}
		e.write(event)
	case engine.BuildStepFinished:
		e.endStep(event.Step.Number)
		e.write(event)
	default:
		e.write(event)
	}
}

// unfinishedStep returns the first one, if there is any.
func (e *events) unfinishedStep() *engine.BuildStep {
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.steps) == 0 {
		return nil
	}
	return e.steps[slices.Min(slices.Collect(maps.Keys(e.steps)))].running
}

func (e *events) keepOutput(event engine.BuildEvent) {
	step := e.steps[event.Step.Number]
	if step == nil || e.write(event, &e.output, &step.output) {
		return
	}
	if step.tail.Type == "" {
		e.write(noticeOf("this step has written more than a build's log keeps: the last %d KiB follow when it ends",
			tailBytes>>10), &e.notices)
	}
	text := step.tail.Text + event.Text
	event.Text = strings.Clone(strings.ToValidUTF8(text[max(0, len(text)-tailBytes):], ""))
	step.tail = event
}

func (e *events) endStep(number int) {
	if tail := e.steps[number].tail; tail.Text != "" {
		e.write(tail, &e.tails)
	}
	delete(e.steps, number)
}

// flush writes the buffered tails of the steps that never finished.
func (e *events) flush() {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, number := range slices.Sorted(maps.Keys(e.steps)) {
		e.endStep(number)
	}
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
func (e *events) decision(step engine.BuildStep, decision engine.NetworkDecision) {
	if decision.Action == engine.NetworkMask {
		e.notice("%s, from %s", decision.Reason, decision.Host)
	}
	if decision.Action != engine.NetworkDeny {
		return
	}
	destination := decision.Host
	if decision.Port != 0 {
		destination = net.JoinHostPort(decision.Host, strconv.Itoa(int(decision.Port)))
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.steps[step.Number] == nil { // as in a shell, after the build
		return
	}
	refused := e.steps[step.Number].refused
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
