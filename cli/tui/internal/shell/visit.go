package shell

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"example.com/space/cli/internal/commands"
	"example.com/space/cli/internal/console"
	"example.com/space/cli/internal/relay"
	"example.com/space/cli/internal/tty"
	"example.com/space/cli/tui/internal/ui"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

// tag marks the shells that a dashboard opened, which are the only ones that it returns to unasked.
const tag = "dashboard"

// visit lends the terminal to a process, or with none to the dashboard's shell.
type visit struct {
	api     *client.Client
	laptop  ui.Laptop
	sandbox engine.Sandbox
	process engine.ProcessID
	console *console.Console
	exit    engine.Exit
	shown   *sync.Map
}

// run returns only when nothing of it reads the keyboard or writes to the screen any more.
func (v *visit) run(ctx context.Context, terminal *console.Console) error {
	v.console = terminal
	keys, err := tty.NewKeyboard(v.console.In)
	if err != nil {
		return fmt.Errorf("cannot read the keyboard: %w", err)
	}
	defer keys.Release()
	v.console.Noticef("\n── %s ── Ctrl-P Ctrl-Q returns to the dashboard", v.sandbox.Label())
	options := relay.Options{Console: v.console, Input: true, Terminal: true, Keys: keys, AlwaysReset: true, Started: func() {}}
	session, err := v.connect(ctx, &options)
	if err != nil {
		return err
	}
	defer session.Close() // if this fails, the worker times the session out
	notices := relay.NewNotices()
	options.Notices = notices
	defer relay.InBackground(ctx, func(ctx context.Context) { v.laptop.ForwardListening(ctx, v.api, v.sandbox.ID, notices.Tell) })()
	v.exit, err = relay.Run(recorded{session, v}, options)
	return err
}

// recorded notes how much of its output a session has shown, which stays on the terminal behind the dashboard.
type recorded struct {
	*client.Session
	visit *visit
}

func (r recorded) Next() (engine.Event, error) {
	event, err := r.Session.Next()
	if event.Type == engine.EventStdout {
		r.visit.shown.Store(r.visit.key(r.ProcessID()), event.Seq)
	}
	return event, err
}

// key has the sandbox too, since a fork has its parent's processes.
func (v *visit) key(process engine.ProcessID) string { return string(v.sandbox.ID) + string(process) }

func (v *visit) connect(ctx context.Context, options *relay.Options) (_ *client.Session, err error) {
	if v.process == "" {
		if v.process, err = v.findShell(ctx); err != nil {
			return nil, err
		}
	}
	if v.process == "" {
		options.Role = relay.Login
		return v.api.Exec(ctx, v.sandbox.ID, engine.CreateCommand{
			Command: commands.LoginShell(), Env: tty.Env(), Stdin: true, PTY: new(tty.Size(v.console.Out, v.console.In)), Tag: tag,
		})
	}
	options.Role = relay.Visitor
	output := commands.Output{API: v.api, Sandbox: v.sandbox.ID, Process: v.process}
	shown, _ := v.shown.Load(v.key(v.process))
	after, _ := shown.(engine.Seq)
	replay, err := output.Replay(ctx, after)
	if err != nil {
		return nil, err
	}
	options.Replay, options.Redraw = replay.Data, true
	v.shown.Store(v.key(v.process), replay.Last)
	return v.api.Attach(ctx, v.sandbox.ID, v.process, client.AttachOptions{Input: true, After: replay.Last})
}

func (v *visit) findShell(ctx context.Context) (engine.ProcessID, error) {
	if v.sandbox.State == engine.StateCreating || v.sandbox.State == engine.StateStarting {
		return "", nil
	}
	processes, err := commands.List(ctx, v.api, v.sandbox.ID, false)
	for _, p := range slices.Backward(processes) {
		if p.State == engine.ProcessRunning && p.Terminal && p.Tag != nil && *p.Tag == tag {
			return p.ID, nil
		}
	}
	return "", err
}
