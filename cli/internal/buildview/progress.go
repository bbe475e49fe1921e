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

	running   runningSteps
	tail      []string
	transfers []engine.Transfer
}

// Step is one that has started.
type Step struct {
	Title            string
	Finished, Cached bool
	number           int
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
		p.running.start(event)
		p.Steps = append(p.Steps, Step{Title: title(*event.Step), number: event.Step.Number, started: event.Time})
	case event.Type == engine.BuildStepFinished:
		if step := p.endStep(p.running.finish(event), event.Time); step != nil {
			step.Finished, step.Cached = true, event.Cached
		}
	case event.Type == engine.BuildOutput:
		p.keep(p.running.of(event).output.add(event.Text))
	case event.Type == engine.BuildTransfer && event.Transfer != nil:
		p.transfers = track(p.transfers, *event.Transfer)
	case event.Type == engine.BuildNotice:
		p.keep(strings.Split(termtext.Lines(event.Text), "\n"))
	case event.Type == engine.BuildEnded && event.Build != nil:
		if p.Ended = event.Build; p.Ended.EndedAt != nil {
			event.Time = *p.Ended.EndedAt
		}
		for _, step := range p.running {
			p.endStep(step, event.Time)
		}
		p.running, p.transfers = nil, nil
	}
}

func (p *Progress) endStep(ended *runningStep, at time.Time) *Step {
	if p.keep(ended.output.unfinished()); len(p.running) == 0 {
		p.transfers = nil
	}
	for i := len(p.Steps) - 1; i >= 0; i-- {
		if p.Steps[i].number == ended.Number {
			p.Steps[i].ended = at
			return &p.Steps[i]
		}
	}
	return nil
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
	lines := slices.Clone(p.tail)
	for _, step := range p.running {
		lines = append(lines, step.output.unfinished()...)
	}
	return last(lines, max(0, most))
}

// Bars returns a row for each transfer that is under way.
func (p *Progress) Bars(columns int) []string {
	rows := make([]string, len(p.transfers))
	for i, transfer := range p.transfers {
		rows[i] = transferRow(transfer, columns)
	}
	return rows
}
