package builds

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/space/engine"
)

// stepName is a step's number from 1, or one of the constants.
type stepName string

const (
	baseStep  stepName = "base"
	finalStep stepName = "finalize"
)

// section is the lines of a Dockerfile that one step became.
type section struct {
	Line  int      `json:"line"`
	Step  stepName `json:"step"`
	Title string   `json:"title"`
	// User is set for a RUN.
	User string `json:"user,omitempty"`
}

// outline is the sections of a Dockerfile, in order.
type outline []section

// at takes line zero for the work that follows the Dockerfile.
func (o outline) at(line int) section {
	for _, s := range slices.Backward(o) {
		if s.Line <= line {
			return s
		}
	}
	return section{Step: finalStep}
}

type level string

const (
	levelDebug level = "debug"
	levelInfo  level = "info"
	levelWarn  level = "warn"
	levelError level = "error"
)

var levels = []level{levelDebug, levelInfo, levelWarn, levelError}

type logEntry struct {
	Timestamp time.Time `json:"timestamp"`
	Level     level     `json:"level"`
	Message   string    `json:"message"`
	Step      stepName  `json:"step,omitempty"`
}

type reason struct {
	Message    string     `json:"message"`
	Step       stepName   `json:"step,omitempty"`
	LogEntries []logEntry `json:"logEntries,omitempty"`
}

const (
	maxLineBytes = 16 << 10
	// maxLines bounds the output in entries, each of which costs many times what a short line does.
	maxLines = 100_000
)

// journal makes log entries of a build's events. More events only add entries, so that an offset keeps its meaning.
type journal struct {
	outline outline
	entries []logEntry
	// partial is output that has not reached the end of its line.
	partial logEntry
	lines   int
	ended   *engine.Build
}

func (j *journal) add(event engine.BuildEvent) {
	entry := logEntry{Timestamp: event.Time, Level: levelInfo}
	var s section
	if event.Step != nil {
		s = j.outline.at(event.Step.Line)
		entry.Step = s.Step
	}
	switch event.Type {
	case engine.BuildOutput:
		j.addOutput(entry, event.Text)
		return
	case engine.BuildStepStarted:
		if s.Step == finalStep {
			entry.Message = "[finalize] " + event.Step.Instruction
		} else if s.Line == event.Step.Line {
			entry.Message = fmt.Sprintf("[%s] %s", j.label(s.Step), s.Title)
		}
	case engine.BuildStepFinished:
		if event.Cached && (strings.HasPrefix(event.Step.Instruction, "RUN ") || strings.HasPrefix(event.Step.Instruction, "COPY ")) {
			entry.Message = fmt.Sprintf("[%s] CACHED", j.label(s.Step))
		}
	case engine.BuildNotice:
		entry.Level, entry.Message = levelWarn, event.Text
	case engine.BuildEnded:
		j.ended = event.Build
	default:
		return
	}
	j.flush()
	if entry.Message != "" {
		j.entries = append(j.entries, entry)
	}
}

func (j *journal) label(step stepName) string {
	if step == baseStep {
		return string(step)
	}
	return fmt.Sprintf("%s/%d", step, len(j.outline)-1)
}

func (j *journal) addOutput(entry logEntry, text string) {
	for line := range strings.Lines(strings.ReplaceAll(text, "\r", "\n")) {
		line, whole := strings.CutSuffix(line, "\n")
		entry.Message = j.partial.Message + line
		if j.partial = entry; whole || len(entry.Message) >= maxLineBytes {
			j.flush()
		}
	}
}

func (j *journal) flush() {
	if j.partial.Message != "" {
		if j.lines++; j.lines == maxLines {
			j.partial.Level, j.partial.Message = levelWarn, "the rest of the output is left out: `space template logs` shows it"
		}
		if j.lines <= maxLines {
			j.entries = append(j.entries, j.partial)
		}
	}
	j.partial = logEntry{}
}

// reasonOf words a RUN's failure as E2B does, since callers match on that.
func (o outline) reasonOf(build engine.Build, at time.Time) *reason {
	failure := build.Failure
	switch {
	case failure == nil:
		return &reason{Message: "the build was " + string(build.State)}
	case failure.Step == nil:
		return &reason{Message: failure.Message}
	}
	s := o.at(failure.Step.Line)
	message := failure.Message
	if s.User != "" {
		if failure.Reason == engine.ReasonNoUser {
			message = fmt.Sprintf("command failed: unauthenticated: invalid username: '%s' (%s)", s.User, message)
		} else if failure.ExitCode != nil {
			message = fmt.Sprintf("exit status %d (%s)", *failure.ExitCode, message)
		}
		message = fmt.Sprintf("failed to run command '%s': %s", strings.TrimPrefix(s.Title, "RUN "), message)
	}
	var output journal
	output.addOutput(logEntry{Timestamp: at, Level: levelError, Step: s.Step}, failure.Output+"\n")
	if s.User == "" && len(output.entries) > 0 {
		message += "; its output ended with: " + output.entries[len(output.entries)-1].Message
	}
	return &reason{Message: message, Step: s.Step, LogEntries: output.entries}
}
