package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"example.com/space/cli/internal/agent"
	"example.com/space/cli/internal/commands"
	"example.com/space/cli/internal/console"
	"example.com/space/cli/internal/relay"
	"example.com/space/cli/internal/timeline"
	"example.com/space/cli/internal/tty"
	"example.com/space/engine"
	"example.com/space/engine/client"
	"example.com/space/engine/lib/retry"
)

// agentRun is one command that runs an agent.
type agentRun struct {
	*foreground
	*projectSession
	options agentOptions
	agent   *agent.Definition
	cache   agent.Cache
	args    []string
	command engine.CreateCommand
	turns   *timeline.Turns
	refused refusedHosts
	// followed is the checkpoint of the last rewind that the terminal has followed.
	followed    engine.SnapshotID
	leftRunning bool
}

func (r *agentRun) run() (err error) {
	keys, err := r.keys()
	if err != nil {
		return err
	}
	r.options.forAgent = r.deliver
	if r.projectSession, err = openProject(r.foreground, r.options.projectFlags, false); err != nil {
		return err
	}
	defer r.close()
	env, err := r.options.create.env.read()
	if err != nil {
		return err
	}
	terminal := r.app.InIsTerminal() && r.app.OutIsTerminal()
	exec := execFlags{command: r.agent.Command(r.workspace.GuestDir, r.args), input: terminal || !r.app.InIsTerminal(), terminal: terminal}
	if r.command, err = exec.request(r.app, env); err != nil {
		return err
	}
	marked, err := openWorkspaceOf(r.api, r.details) // the watch has the session's, and one takes no concurrent calls
	if err != nil {
		return err
	}
	defer marked.Close()
	r.turns = timeline.NewTurns(timeline.Recorder{API: r.api, Sandbox: r.id, Workspace: marked}, r.agent.Name, r.notices.Tell)
	var running engine.ProcessID
	if terminal && len(r.args) == 0 {
		running, err = r.runningAgent()
	}
	if err == nil && running == "" {
		err = r.prepare(keys)
	}
	if err != nil {
		return err
	}
	if len(r.args) > 0 || !terminal { // it may start to work at once
		r.turns.Start(r.ctx)
	}
	stopWatching := relay.InBackground(r.ctx, r.watchRefusals)
	if terminal {
		err = r.attend(running)
	} else {
		err = r.exec(r.sandbox, r.command, relay.Command)
	}
	if stopWatching(); errors.Is(err, tty.ErrDetached) {
		r.app.Noticef("Detached. The agent goes on in %s. To return: %s", r.label, r.returnCommand())
		return nil
	}
	if _, exited := errors.AsType[exitStatus](err); err == nil || exited && !r.leftRunning {
		r.turns.Finish(r.ctx, !terminal)
		r.summarize()
	}
	return err
}

func (r *agentRun) returnCommand() string { return agentCommandFor(r.agent.Name, r.label) }

func agentCommandFor(name agent.Name, sandbox string) string {
	if !slices.Contains([]agent.Name{"claude", "codex", "opencode", "gemini"}, name) {
		name = "agent " + name
	}
	return fmt.Sprintf("space %s --name %s", name, sandbox)
}

func (r *agentRun) runningAgent() (engine.ProcessID, error) {
	processes, err := r.processes(r.ctx, false)
	for _, process := range slices.Backward(processes) {
		if orEmpty(process.Tag) == r.agent.Tag() {
			return process.ID, nil
		}
	}
	return "", err
}

// attend keeps the terminal with the agent, through rewinds and questions, until it exits or the user leaves. It starts
// the agent if it is given no process.
func (r *agentRun) attend(process engine.ProcessID) error {
	r.command.Tag = r.agent.Tag()
	defer relay.InBackground(r.ctx, r.turns.Follow)()
	if !r.app.noAutoForward {
		defer relay.InBackground(r.ctx, func(ctx context.Context) { thisHost{}.ForwardListening(ctx, r.api, r.id, r.notices.Tell) })()
	}
	started := sync.OnceFunc(r.handOver)
	for {
		exit, err := r.visit(&process, started)
		left, hasLeft := errors.AsType[relay.Left](err)
		switch {
		case errors.Is(err, tty.ErrAllow):
			r.askToAllow()
			continue
		case hasLeft:
			r.leftRunning = true
			return signalStatus(syscall.Signal(left))
		case errors.Is(err, tty.ErrDetached) || errors.Is(err, client.ErrUnreachable):
			return err
		case err == nil && exit.Status != engine.ExitUnknown:
			return r.app.statusOf(exit)
		}
		if rewound := r.awaitRewind(); !rewound {
			return cmp.Or(err, r.app.statusOf(exit))
		} else if process, err = r.runningAgent(); err != nil {
			return err
		}
		if r.command.Command = r.agent.Command(r.workspace.GuestDir, nil); process == "" {
			_, _ = io.WriteString(r.app.Out, clearScreen)
		}
	}
}

const clearScreen = "\x1b[H\x1b[2J"

// visit relays to the process, which outlives this program.
func (r *agentRun) visit(process *engine.ProcessID, started func()) (exit engine.Exit, err error) {
	options := relay.Options{
		Console: r.app.Console, Role: relay.Visitor, Input: true, Terminal: true, Agent: true, Signals: r.signals, Started: started, Notices: r.notices,
	}
	var session *client.Session
	if *process == "" {
		if len(r.args) == 0 {
			r.turns.StartSoon()
		}
		session, err = r.api.Exec(r.ctx, r.id, r.command)
	} else {
		r.turns.Rejoin(r.ctx)
		var replay commands.Replay
		if replay, err = r.output(*process).Replay(r.ctx, 0); err == nil {
			options.Replay, options.Redraw = append([]byte(clearScreen), replay.Data...), replay.HasGap
			session, err = r.api.Attach(r.ctx, r.id, *process, client.AttachOptions{Input: true, After: replay.Last})
		}
	}
	if err != nil {
		return exit, err
	}
	defer session.Close()
	keyboard, err := tty.NewKeyboard(r.app.In)
	if err != nil {
		return exit, err
	}
	defer keyboard.Release()
	*process, options.Keys = session.ProcessID(), io.TeeReader(keyboard, r.turns.Keys())
	return relay.Run(watchedSession{session, r.turns}, options)
}

// watchedSession tells the timeline when the agent draws.
type watchedSession struct {
	*client.Session
	turns *timeline.Turns
}

func (s watchedSession) Next() (engine.Event, error) {
	event, err := s.Session.Next()
	if event.Type == engine.EventStdout {
		s.turns.Drew(event.Data)
	}
	return event, err
}

// awaitRewind reports whether the agent's process was lost to a rewind, once the sandbox runs again.
func (r *agentRun) awaitRewind() bool {
	ctx, cancel := context.WithTimeout(r.ctx, 2*time.Minute)
	defer cancel()
	history, err := timeline.Load(ctx, r.api, r.id)
	if err != nil || len(history) == 0 {
		return false
	}
	newest := history[len(history)-1]
	if newest.Checkpoint.RewoundTo == nil || newest.ID == r.followed {
		return false
	}
	for r.followed = newest.ID; ; {
		now, err := r.api.Sandbox(ctx, r.id)
		if err != nil || now.State != engine.StateRestoring || !retry.Sleep(ctx, 20*time.Millisecond) {
			return err == nil && now.State == engine.StateRunning
		}
	}
}

// summarize says what is left to apply.
func (r *agentRun) summarize() {
	r.stopWatch()
	r.flushNotices()
	review, err := r.workspace.Review(r.ctx)
	branches, _ := r.workspace.PendingCommits(r.ctx) // apply reports a broken repository
	if len(review.Pending) > 0 {
		err = printStat(&app{Console: &console.Console{Out: r.app.Err}}, r.workspace, review.Pending)
	}
	if len(branches) > 0 {
		r.app.Noticef("There are new commits on %s.", strings.Join(branches, ", "))
	}
	switch {
	case err != nil:
		r.app.Noticef("space: cannot compare the workspace of %s: %v", r.label, err)
	case len(review.Pending)+len(branches) > 0:
		r.app.Noticef("%s", applyAdvice(r.label))
	default:
		r.app.Noticef("%s has nothing to apply.", r.label)
	}
}
