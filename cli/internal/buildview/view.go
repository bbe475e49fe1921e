// Package buildview shows a build's progress: live on a terminal, and as plain lines otherwise.
package buildview

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"example.com/space/cli/internal/console"
	"example.com/space/engine"
	"example.com/space/engine/client"
	"example.com/space/engine/lib/termtext"
)

// View shows the events of one build. No text of theirs reaches a terminal as an escape sequence.
type View interface {
	Show(event engine.BuildEvent)
	// Close prints what was held back, and leaves the cursor on a fresh line.
	Close()
}

// New returns the view that suits stderr.
func New(c *console.Console, mayAnimate bool) View {
	if mayAnimate && c.CanAnimate() {
		return newLive(c)
	}
	return Lines(c.Err)
}

// Excerpt quotes the step at fault and the end of its output, on indented lines that each start with a line break.
func Excerpt(failure engine.BuildFailure) string {
	const maxInstructionLines = 10
	var text strings.Builder
	if failure.Step != nil {
		lines := strings.Split(strings.TrimSpace(failure.Step.Instruction), "\n")
		if len(lines) > maxInstructionLines {
			lines = append(lines[:maxInstructionLines], "...")
		}
		for _, line := range lines {
			text.WriteString("\n  " + termtext.Output(line))
		}
	}
	for line := range strings.Lines(failure.Output) {
		text.WriteString("\n  | " + termtext.Output(strings.TrimSuffix(line, "\n")))
	}
	return text.String()
}

// Outcome says how a build ended.
func Outcome(build engine.Build) string {
	if build.Digest != nil {
		return fmt.Sprintf("The build of %s made %s", build.Template, *build.Digest)
	}
	text := (&client.BuildError{Build: build}).Error()
	return strings.ToUpper(text[:1]) + text[1:]
}

func counter(step engine.BuildStep) string {
	stage := step.Stage
	if stage != "" && strings.Trim(stage, "0123456789") == "" { // an index: no name starts with a digit
		stage = "stage-" + stage
	}
	return termtext.Line("[" + strings.TrimSpace(fmt.Sprintf("%s %d/%d", stage, step.Number, step.Total)) + "]")
}

func title(step engine.BuildStep) string {
	first, _, more := strings.Cut(strings.TrimSpace(step.Instruction), "\n")
	if first = termtext.Line(strings.Join(strings.Fields(first), " ")); more {
		first += " ..."
	}
	return counter(step) + " " + first
}

func elapsed(d time.Duration) string {
	if d < time.Minute {
		return fmt.Sprintf("%.1fs", max(0, d.Seconds()))
	}
	return d.Truncate(time.Second).String()
}

func amount(t engine.Transfer) string {
	text := humanize.IBytes(uint64(max(0, t.Bytes)))
	if t.Total > t.Bytes {
		text += " of " + humanize.IBytes(uint64(t.Total))
	}
	return text
}

func complete(t engine.Transfer) bool { return t.Total > 0 && t.Bytes >= t.Total }

// runningStep is a step that has started, and not finished.
type runningStep struct {
	engine.BuildStep
	started time.Time
	output  lineBuffer
	// tail has the last lines of output, in a view that redraws them.
	tail []string
}

// runningSteps are in the order in which they started. Stages run at the same time.
type runningSteps []*runningStep

// of returns an event's step. If that has not started, it returns a stand-in.
func (r runningSteps) of(event engine.BuildEvent) *runningStep {
	for _, step := range r {
		if event.Step == nil || step.Number == event.Step.Number {
			return step
		}
	}
	return &runningStep{started: event.Time}
}

func (r *runningSteps) start(event engine.BuildEvent) *runningStep {
	step := &runningStep{BuildStep: *event.Step, started: event.Time}
	*r = append(*r, step)
	return step
}

func (r *runningSteps) finish(event engine.BuildEvent) *runningStep {
	step := r.of(event)
	*r = slices.DeleteFunc(*r, func(other *runningStep) bool { return other == step })
	return step
}

// lineBuffer joins pieces of output into safe lines.
type lineBuffer struct{ partial string }

// add returns the lines that text completes. A line that never ends is let out in pieces.
func (b *lineBuffer) add(text string) (lines []string) {
	const maxLineBytes = 64 << 10
	text, b.partial = b.partial+text, ""
	for line := range strings.Lines(text) {
		if whole, ended := strings.CutSuffix(line, "\n"); ended || len(line) > maxLineBytes {
			lines = append(lines, termtext.Output(whole))
		} else {
			b.partial = line
		}
	}
	return lines
}

// unfinished returns the line that is under way, if there is one.
func (b *lineBuffer) unfinished() []string {
	if line := termtext.Output(b.partial); line != "" {
		return []string{line}
	}
	return nil
}
