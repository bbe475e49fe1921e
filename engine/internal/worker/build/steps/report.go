package steps

import (
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/lib/termtext"
)

const (
	failureOutputBytes = 4 << 10
	transferInterval   = 200 * time.Millisecond
)

// reporter makes the events of one step. As an io.Writer it takes the step's output.
type reporter struct {
	emit     func(engine.BuildEvent)
	step     engine.BuildStep
	exitCode *int
	// refused is set once the gateway has denied the step something.
	refused atomic.Bool

	mu sync.Mutex
	// partial holds the first bytes of a UTF-8 character that was split across writes.
	partial []byte
	tail    string
	// transferred has the time of each transfer's last event.
	transferred map[string]time.Time
}

func (r *reporter) send(event engine.BuildEvent) {
	event.Step = new(r.step)
	r.emit(event)
}

func (r *reporter) started() { r.send(engine.BuildEvent{Type: engine.BuildStepStarted}) }

func (r *reporter) finished(cached bool) {
	r.flush()
	r.send(engine.BuildEvent{Type: engine.BuildStepFinished, Cached: cached})
}

// transfer reports progress at most once every transferInterval. The first and last reports are always sent.
func (r *reporter) transfer(progress engine.Transfer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if progress.Bytes != progress.Total && time.Since(r.transferred[progress.Name]) < transferInterval {
		return
	}
	if r.transferred == nil {
		r.transferred = map[string]time.Time{}
	}
	r.transferred[progress.Name] = time.Now()
	r.send(engine.BuildEvent{Type: engine.BuildTransfer, Transfer: &progress})
}

func (r *reporter) Write(data []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	all := append(r.partial, data...)
	whole := termtext.WholeCharacters(all)
	r.output(all[:whole])
	r.partial = append(all[:0], all[whole:]...)
	return len(data), nil
}

func (r *reporter) flush() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.output(r.partial)
	r.partial = nil
}

func (r *reporter) output(data []byte) {
	if len(data) == 0 {
		return
	}
	text := strings.ToValidUTF8(string(data), "\ufffd")
	r.send(engine.BuildEvent{Type: engine.BuildOutput, Text: text})
	r.tail += text
	r.tail = r.tail[max(0, len(r.tail)-failureOutputBytes):]
}

func (r *reporter) lastOutput() string {
	r.flush()
	return strings.ToValidUTF8(r.tail, "")
}

// failure wraps err as a *Failure of this step.
func (r *reporter) failure(err error) *Failure {
	code, message := engine.CodeOf(err), err.Error()
	if code == engine.CodeInternal && errors.Is(err, syscall.ENOSPC) {
		code, message = engine.CodeCapacityUnavailable, message+": the engine's disk is full; free disk space with `space prune`"
	}
	return &Failure{BuildFailure: engine.BuildFailure{
		Code: code, Reason: engine.ReasonOf(err), Message: message,
		Step: new(r.step), ExitCode: r.exitCode, Output: r.lastOutput(),
	}}
}
