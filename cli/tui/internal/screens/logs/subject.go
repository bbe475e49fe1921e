package logs

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"example.com/space/cli/internal/commands"
	"example.com/space/cli/tui/internal/logsource"
	"example.com/space/cli/tui/internal/ui"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

type kind int

const (
	ofEngine kind = iota + 1
	ofCommands
	ofConsole
	ofBuild
)

// subject is whose log is shown. Without a process, ofCommands means all of a sandbox's.
type subject struct {
	kind    kind
	sandbox engine.SandboxID
	process engine.ProcessID
	build   engine.BuildID
}

func (s *Screen) open() *logsource.Source {
	switch of := s.subject; of.kind {
	case ofCommands:
		return logsource.Commands(of.sandbox, of.process)
	case ofConsole:
		return logsource.Console(of.sandbox)
	case ofBuild:
		return logsource.Build(of.build)
	default:
		return logsource.Engine(s.engineLog)
	}
}

func (s *Screen) title() string {
	name := string(s.subject.sandbox) + " (deleted)"
	if sandbox, exists := s.env.State.Sandboxes[s.subject.sandbox]; exists {
		if name = sandbox.Label(); sandbox.State != engine.StateRunning {
			name += " (" + string(sandbox.State) + ")"
		}
	}
	switch of := s.subject; {
	case of.kind == ofEngine:
		return "The engine"
	case of.kind == ofBuild:
		return "Build of " + cmp.Or(s.env.State.Builds[of.build].Template, string(of.build))
	case of.kind == ofConsole:
		return "Console of " + name
	case of.process != "":
		return "A command of " + name
	}
	return "All commands of " + name
}

// chooseSource offers the sources once the sandbox's commands are known, or known to be out of reach.
func (s *Screen) chooseSource() {
	sandbox, selected := s.env.Selected()
	if !selected || !s.env.State.Online() {
		s.offer(nil)
		return
	}
	var processes []engine.Process
	shown := s.shown
	s.env.Try(func(ctx context.Context, api *client.Client) (err error) {
		ctx, cancel := context.WithTimeout(ctx, listTimeout)
		defer cancel()
		processes, err = commands.List(ctx, api, sandbox.ID, true)
		return err
	}, func(err error) {
		if shown.Err() != nil {
			return
		}
		if err != nil {
			s.env.Fail("list the commands of "+sandbox.Label(), err)
		}
		s.offer(processes)
	})
}

func (s *Screen) offer(processes []engine.Process) {
	var choices []ui.Choice
	add := func(label, detail string, of subject) {
		choices = append(choices, ui.Choice{Label: label, Detail: detail, Pick: func() {
			s.turnTo(of)
			s.chosen, s.chosenWith = true, s.env.SelectedID
			s.Refresh()
		}})
	}
	sandbox, selected := s.env.Selected()
	if selected {
		add("All commands", sandbox.Label(), subject{kind: ofCommands, sandbox: sandbox.ID})
		add("Console", sandbox.Label(), subject{kind: ofConsole, sandbox: sandbox.ID})
	}
	add("Engine", "on this machine", subject{kind: ofEngine})
	for _, p := range slices.Backward(processes) {
		if p.State != engine.ProcessPending {
			add(commands.Typed(p.Command), fmt.Sprintf("pid %d, %s", p.PID, p.State),
				subject{kind: ofCommands, sandbox: sandbox.ID, process: p.ID})
		}
	}
	newestFirst := func(a, b engine.Build) int { return b.CreatedAt.Compare(a.CreatedAt) }
	for _, b := range slices.SortedFunc(maps.Values(s.env.State.Builds), newestFirst) {
		detail := fmt.Sprintf("%s, %s", b.State, b.CreatedAt.In(s.env.Now().Location()).Format(time.Stamp))
		add("Build of "+b.Template, detail, subject{kind: ofBuild, build: b.ID})
	}
	s.env.Open(ui.NewPicker("Show the log of", choices))
}
