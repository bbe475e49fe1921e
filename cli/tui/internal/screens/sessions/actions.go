package sessions

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"

	"example.com/space/cli/internal/commands"
	"example.com/space/cli/internal/flagvalue"
	"example.com/space/cli/internal/tty"
	"example.com/space/cli/tui/internal/shell"
	"example.com/space/cli/tui/internal/ui"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

// Bindings implements ui.Screen.
func (s *Screen) Bindings() []ui.Binding {
	sandbox, selected := s.env.Selected()
	if !selected {
		return nil
	}
	own := []ui.Binding{ui.Bind("n", "new", "start a command", func() { s.askToStart(sandbox) })}
	if s.failure != nil {
		return append(own, ui.Bind("r", "retry", "list the commands again", s.list))
	}
	process, found := s.Selected()
	if !found {
		return s.Table.Bindings(own...)
	}
	logs := func() { s.env.Jump(ui.Target{Tab: ui.Logs, Process: process.ID}) }
	running := process.State == engine.ProcessRunning
	if running && process.Terminal {
		own = append(own,
			ui.Bind("enter", "attach", "attach; Ctrl-P Ctrl-Q comes back", func() { shell.Attach(s.env, sandbox, process.ID) }),
			ui.Bind("l", "logs", "show its output", logs))
	} else {
		own = append(own, ui.Bind("l enter", "logs", "show its output", logs))
	}
	if running {
		own = append(own,
			ui.Bind("s", "signal", "send it a signal", func() { s.askForSignal(sandbox, process) }),
			ui.Bind("x", "kill", "kill it and its children", func() { s.askToKill(sandbox, process) }))
	}
	return s.Table.Bindings(own...)
}

func (s *Screen) askToStart(sandbox engine.Sandbox) {
	line := &ui.Field{Label: "Command", Placeholder: "python3 -m http.server", Help: "Run by sh, so pipes and variables work."}
	terminal := &ui.Field{Label: "Terminal", Choices: []string{"no", "yes"}, Help: "With a terminal, you are attached to it at once."}
	folder := &ui.Field{Label: "Folder", Placeholder: "the template's"}
	user := &ui.Field{Label: "User", Placeholder: "the template's", Help: "A name or uid, with an optional :group."}
	form := &ui.Form{Title: "New command in " + sandbox.Label(), Verb: "start", Fields: []*ui.Field{line, terminal, folder, user}}
	form.Submit = func() error {
		if line.Value == "" {
			return errors.New("type a command")
		}
		command := engine.CreateCommand{Command: []string{"/bin/sh", "-c", line.Value}, Cwd: folder.Value, User: user.Value}
		if terminal.Value == "yes" {
			command.Stdin, command.PTY, command.Env = true, new(tty.Size(os.Stdout)), tty.Env()
		}
		s.start(sandbox, command, form)
		return nil
	}
	s.env.Open(form)
}

func (s *Screen) start(sandbox engine.Sandbox, command engine.CreateCommand, form *ui.Form) {
	var process engine.ProcessID
	shown := s.shown
	s.env.Notify("Starting…")
	s.env.Try(func(ctx context.Context, api *client.Client) (err error) {
		process, err = api.Spawn(ctx, sandbox.ID, command)
		return err
	}, func(err error) {
		s.started = process
		s.list()
		switch {
		case err != nil:
			s.env.Notify("")
			form.Reopen(s.env, err)
		case command.PTY != nil && shown.Err() == nil:
			shell.Attach(s.env, sandbox, process)
		default:
			s.env.Notify("Started " + commands.Typed(command.Command))
		}
	})
}

var signals = []struct {
	number  syscall.Signal
	meaning string
}{
	{syscall.SIGTERM, "terminate"}, {syscall.SIGINT, "interrupt, as Ctrl-C does"}, {syscall.SIGHUP, "hang up, or reload"},
	{syscall.SIGQUIT, "quit, with a dump"}, {syscall.SIGKILL, "kill immediately"},
	{syscall.SIGSTOP, "stop"}, {syscall.SIGCONT, "continue"},
	{syscall.SIGUSR1, "user-defined"}, {syscall.SIGUSR2, "user-defined"},
}

func (s *Screen) askForSignal(sandbox engine.Sandbox, process engine.Process) {
	var choices []ui.Choice
	for _, signal := range signals {
		what := fmt.Sprintf("SIG%s to %d", flagvalue.Signal(signal.number), process.PID)
		choices = append(choices, ui.Choice{Label: "SIG" + flagvalue.Signal(signal.number).String(), Detail: signal.meaning, Pick: func() {
			s.act("send "+what, "Sent "+what+".", func(ctx context.Context, api *client.Client) error {
				return api.Signal(ctx, sandbox.ID, process.ID, engine.Signal(signal.number))
			})
		}})
	}
	s.env.Open(ui.NewPicker(fmt.Sprintf("Signal %d: %s", process.PID, commands.Typed(process.Command)), choices))
}

func (s *Screen) askToKill(sandbox engine.Sandbox, process engine.Process) {
	s.env.Open(&ui.Confirm{
		Title: fmt.Sprintf("Kill %d and its children?", process.PID),
		Text:  fmt.Sprintf("%.200s", commands.Typed(process.Command)), Verb: "kill",
		Yes: func() {
			s.act(fmt.Sprint("kill ", process.PID), fmt.Sprintf("Killed %d.", process.PID),
				func(ctx context.Context, api *client.Client) error {
					return api.Kill(ctx, sandbox.ID, process.ID)
				})
		},
	})
}

func (s *Screen) act(what, done string, work ui.Work) {
	s.env.Do(what, work, func() {
		s.env.Notify(done)
		s.list()
	})
}
