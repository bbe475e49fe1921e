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
	to        io.Writer
	started   time.Time
	output    lineBuffer
	mentioned map[string]time.Time
}

// Lines returns a view that writes each line as it happens.
func Lines(to io.Writer) View { return &lines{to: to, mentioned: map[string]time.Time{}} }

func (l *lines) Show(event engine.BuildEvent) {
	switch {
	case event.Type == engine.BuildStepStarted && event.Step != nil:
		l.Close()
		l.started = event.Time
		fmt.Fprintln(l.to, title(*event.Step))
	case event.Type == engine.BuildStepFinished && event.Step != nil:
		l.Close()
		result := "done in " + elapsed(event.Time.Sub(l.started))
		if event.Cached {
			result = "cached"
		}
		fmt.Fprintln(l.to, counter(*event.Step), result)
	case event.Type == engine.BuildOutput:
		l.indent(l.output.add(event.Text))
	case event.Type == engine.BuildTransfer && event.Transfer != nil:
		l.transfer(*event.Transfer, event.Time)
	case event.Type == engine.BuildNotice:
		fmt.Fprintln(l.to, termtext.Lines(event.Text))
	}
}

func (l *lines) transfer(t engine.Transfer, now time.Time) {
	last, known := l.mentioned[t.Name]
	if complete(t) || (known && now.Sub(last) >= transferInterval) {
		l.indent([]string{termtext.Line(t.Name) + ": " + amount(t)})
	} else if known {
		return
	}
	l.mentioned[t.Name] = now
}

func (l *lines) indent(lines []string) {
	for _, line := range lines {
		fmt.Fprintln(l.to, "  "+line)
	}
}

func (l *lines) Close() {
	l.indent(l.output.unfinished())
	l.output = lineBuffer{}
}
