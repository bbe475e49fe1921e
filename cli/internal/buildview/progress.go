package buildview

import (
	"slices"
	"strings"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/lib/termtext"
)

const (
	keptLines     = 200
	keptLineBytes = 1024
)

// Progress is how far a build has come, for a program that draws the screen itself. Its size is bounded, and its text safe.
type Progress struct {
	Steps []Step
	// Ended is nil until the build's last event.
	Ended *engine.Build

	output    lineBuffer
	tail      []string
	transfers []engine.Transfer
}

// Step is one that has started.
type Step struct {
	Title            string
	Finished, Cached bool
	started, ended   time.Time
}

// Result is "cached", or how long the step has taken.
func (s Step) Result(now time.Time) string {
	switch {
	case s.Cached:
		return "cached"
	case !s.ended.IsZero():
		now = s.ended
	}
	return elapsed(now.Sub(s.started))
}

// Add folds in the next event.
func (p *Progress) Add(event engine.BuildEvent) {
	switch {
	case event.Type == engine.BuildStepStarted && event.Step != nil:
		p.endStep(event.Time)
		p.Steps = append(p.Steps, Step{Title: title(*event.Step), started: event.Time})
	case event.Type == engine.BuildStepFinished && len(p.Steps) > 0:
		p.endStep(event.Time)
		step := &p.Steps[len(p.Steps)-1]
		step.Finished, step.Cached = true, event.Cached
	case event.Type == engine.BuildOutput:
		p.keep(p.output.add(event.Text))
	case event.Type == engine.BuildTransfer && event.Transfer != nil:
		p.transfers = track(p.transfers, *event.Transfer)
	case event.Type == engine.BuildNotice:
		p.keep(strings.Split(termtext.Lines(event.Text), "\n"))
	case event.Type == engine.BuildEnded && event.Build != nil:
		if p.Ended = event.Build; p.Ended.EndedAt != nil {
			event.Time = *p.Ended.EndedAt
		}
		p.endStep(event.Time)
	}
}

func (p *Progress) endStep(at time.Time) {
	p.keep(p.output.unfinished())
	p.output, p.transfers = lineBuffer{}, nil
	if n := len(p.Steps); n > 0 && p.Steps[n-1].ended.IsZero() {
		p.Steps[n-1].ended = at
	}
}

func (p *Progress) keep(lines []string) {
	for _, line := range last(lines, keptLines) {
		if len(line) > keptLineBytes {
			line = strings.Clone(strings.ToValidUTF8(line[:keptLineBytes], ""))
		}
		p.tail = append(p.tail, line)
	}
	p.tail = last(p.tail, keptLines)
}

// Output returns the last lines of output, with the one that is under way.
func (p *Progress) Output(most int) []string {
	return last(slices.Concat(p.tail, p.output.unfinished()), max(0, most))
}

// Bars returns a row for each transfer that is under way.
func (p *Progress) Bars(columns int) []string {
	rows := make([]string, len(p.transfers))
	for i, transfer := range p.transfers {
		rows[i] = transferRow(transfer, columns)
	}
	return rows
}
