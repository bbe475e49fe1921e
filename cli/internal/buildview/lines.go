package buildview

import (
	"fmt"
	"io"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/lib/termtext"
)

// A slow transfer is mentioned this often, so that a log shows life without filling up.
const transferInterval = 5 * time.Second

type lines struct {
	to      io.Writer
	running runningSteps
	// current is the step that the last lines belong to.
	current   *runningStep
	mentioned map[string]time.Time
}

// Lines returns a view that writes each line as it happens.
func Lines(to io.Writer) View { return &lines{to: to, mentioned: map[string]time.Time{}} }

func (l *lines) Show(event engine.BuildEvent) {
	switch {
	case event.Type == engine.BuildStepStarted && event.Step != nil:
		l.current = l.running.start(event)
		fmt.Fprintln(l.to, title(*event.Step))
	case event.Type == engine.BuildStepFinished && event.Step != nil:
		step := l.running.finish(event)
		l.indent(step, step.output.unfinished())
		l.current = nil
		result := "done in " + elapsed(event.Time.Sub(step.started))
		if event.Cached {
			result = "cached"
		}
		fmt.Fprintln(l.to, counter(*event.Step), result)
	case event.Type == engine.BuildOutput:
		step := l.running.of(event)
		l.indent(step, step.output.add(event.Text))
	case event.Type == engine.BuildTransfer && event.Transfer != nil:
		l.transfer(*event.Transfer, event.Time)
	case event.Type == engine.BuildNotice:
		fmt.Fprintln(l.to, termtext.Lines(event.Text))
	}
}

func (l *lines) transfer(t engine.Transfer, now time.Time) {
	last, known := l.mentioned[t.Name]
	if complete(t) || (known && now.Sub(last) >= transferInterval) {
		l.indent(l.current, []string{termtext.Line(t.Name) + ": " + amount(t)})
	} else if known {
		return
	}
	l.mentioned[t.Name] = now
}

func (l *lines) indent(step *runningStep, lines []string) {
	if len(lines) > 0 && step != l.current && step.Number > 0 {
		l.current = step
		fmt.Fprintln(l.to, title(step.BuildStep), "(continued)")
	}
	for _, line := range lines {
		fmt.Fprintln(l.to, "  "+line)
	}
}

func (l *lines) Close() {
	for _, step := range l.running {
		l.indent(step, step.output.unfinished())
	}
	l.running = nil
}
