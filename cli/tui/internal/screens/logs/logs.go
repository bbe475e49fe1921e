// Package logs is the Logs screen.
package logs

import (
	"context"
	"io"
	"time"

	"example.com/space/cli/tui/internal/logsource"
	"example.com/space/cli/tui/internal/logview"
	"example.com/space/cli/tui/internal/ui"
	"example.com/space/engine"
)

const (
	retryAfter  = 2 * time.Second
	listTimeout = 5 * time.Second
)

// EngineLog writes the end of the engine's log, and follows it.
type EngineLog func(ctx context.Context, to io.Writer) error

// Screen shows one log, and reads it only while it is shown.
type Screen struct {
	*logview.Pane
	env       *ui.Env
	engineLog EngineLog
	shown     context.Context

	subject subject
	source  *logsource.Source
	// A source that the user chose stays until another sandbox is selected.
	chosen     bool
	chosenWith engine.SandboxID

	// stop ends the present reading, which began at revision. It is nil if there is none.
	stop     context.CancelFunc
	revision logsource.Revision
	failure  error
}

// New returns the screen.
func New(env *ui.Env, engineLog EngineLog) *Screen {
	return &Screen{Pane: logview.NewPane(logview.NewBuffer()), env: env, engineLog: engineLog}
}

// Show implements ui.Screen.
func (s *Screen) Show(ctx context.Context, target ui.Target) {
	s.shown = ctx
	s.stopReading()
	switch sandbox, selected := s.env.Selected(); {
	case target.Build != "":
		s.turnTo(subject{kind: ofBuild, build: target.Build})
	case target.Process == "" && s.chosen && s.chosenWith == s.env.SelectedID:
	case selected:
		s.turnTo(subject{kind: ofCommands, sandbox: sandbox.ID, process: target.Process})
	default:
		s.turnTo(subject{kind: ofEngine})
	}
}

func (s *Screen) turnTo(of subject) {
	if s.chosen = false; of != s.subject {
		s.stopReading()
		s.subject, s.failure = of, nil
		s.source = s.open()
		s.Pane.Show(s.source.Buffer)
	}
}

// Refresh implements ui.Screen.
func (s *Screen) Refresh() {
	_, exists := s.env.State.Sandboxes[s.subject.sandbox]
	// A stream that reconnected by itself could wake a sandbox that fell asleep meanwhile.
	if s.subject.kind != ofEngine && !s.env.State.Online() || s.subject.sandbox != "" && !exists {
		s.stopReading()
		return
	}
	revision := logsource.RevisionOf(s.env.State, s.subject.sandbox)
	if s.subject.kind == ofConsole {
		revision = revision.WithoutProcesses()
	}
	if s.stop == nil || revision != s.revision {
		s.revision = revision
		s.read()
	}
}

func (s *Screen) stopReading() {
	if s.stop != nil {
		s.stop()
		s.stop = nil
	}
}

func (s *Screen) read() {
	s.stopReading()
	ctx, stop := context.WithCancel(s.shown)
	s.stop, s.failure = stop, nil
	source, api := s.source, s.env.Client
	s.env.Go(func() {
		for source.Buffer.Wait(ctx) {
			s.env.Repaint()
		}
	})
	s.env.Go(func() {
		err := source.Read(ctx, api)
		if err == nil || ctx.Err() != nil {
			return
		}
		s.env.PostWhile(ctx, func() { s.failure = err })
		if engine.CodeOf(err) != engine.CodeNotFound {
			time.AfterFunc(retryAfter, func() { s.env.PostWhile(ctx, s.read) })
		}
	})
}

// Bindings implements ui.Screen.
func (s *Screen) Bindings() []ui.Binding {
	return s.Pane.Bindings(ui.Bind("o", "source", "choose a command, the console, a build or the engine", s.chooseSource))
}

// View implements ui.Screen.
func (s *Screen) View(width, height int) []string {
	inner, rows := width-4, height-2
	s.Resize(inner, rows)
	var lines []string
	switch empty := s.Empty(); {
	case empty && s.failure != nil:
		lines = ui.Failure("Cannot read this log", s.failure, inner, rows)
	case empty && s.subject.kind == ofCommands:
		lines = ui.Message("No output yet", "Start a command in Sessions, or press o for the console.", inner, rows)
	case empty:
		lines = ui.Message("No output yet", "Press o for another source.", inner, rows)
	case s.failure != nil:
		s.Resize(inner, rows-1)
		lines = append(s.Render(), ui.Bad.Render("✗ Cut off: "+ui.Safe(s.failure.Error())))
	default:
		lines = s.Render()
	}
	return ui.Box(ui.Safe(s.title()), s.Note(), lines, width, height)
}
