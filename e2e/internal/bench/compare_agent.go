package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/creack/pty"

	"example.com/space/engine"
)

func init() {
	register("agent", comparison{
		title:  "Claude Code's first screen, in a project's new sandbox",
		target: 1.2, maxRounds: 3, contenders: withAgent((*agentRig).starts),
	})
	register("agent-checkpoint", comparison{
		title:  "The longest silence of a guest with a waiting agent, during a checkpoint after a small edit",
		target: 2, maxRounds: 5, partOf: "agent", contenders: withAgent((*agentRig).checkpoints),
	})
	register("agent-rewind", comparison{
		title:  "From a rewind until the agent's screen shows a key that was typed",
		target: 1.5, maxRounds: 5, partOf: "agent", contenders: withAgent((*agentRig).rewinds),
	})
	bounds["agent-disk"] = (*rig).checkpointFootprint
}

// agentRig is Claude Code, waiting for a prompt in a sandbox that can reach no host.
type agentRig struct {
	project
	id     engine.SandboxID
	screen *screen
}

// firstScreen is a word of the agent's status line.
const firstScreen = "bypass"

// screen is a command on a pty.
type screen struct {
	*os.File
	cmd    *exec.Cmd
	output chan []byte
}

func openScreen(cmd *exec.Cmd) (*screen, error) {
	cmd.Env = append(cmd.Env, "TERM=xterm-256color", "CI=")
	file, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: 120, Rows: 40})
	if err != nil {
		return nil, err
	}
	s := &screen{File: file, cmd: cmd, output: make(chan []byte, 1<<16)}
	go func() {
		defer close(s.output)
		for buffer := make([]byte, 1<<16); ; {
			size, err := file.Read(buffer)
			if s.output <- bytes.Clone(buffer[:size]); err != nil {
				return
			}
		}
	}()
	return s, nil
}

func (s *screen) await(text string) error {
	var seen []byte
	for patience := time.After(5 * time.Minute); !bytes.Contains(seen, []byte(text)); {
		select {
		case more, open := <-s.output:
			if seen = append(seen, more...); !open {
				return fmt.Errorf("the screen closed before it showed %q: %.2000q", text, seen)
			}
		case <-patience:
			return fmt.Errorf("the screen did not show %q: %.2000q", text, seen)
		}
	}
	return nil
}

func (s *screen) close() {
	_, _, _ = s.cmd.Process.Kill(), s.cmd.Wait(), s.Close()
}

func (p project) inFolder(ctx context.Context, args ...string) *exec.Cmd {
	cmd := p.space(ctx, args...)
	cmd.Dir, cmd.Env = p.dir, append(cmd.Env, "XDG_CONFIG_HOME="+p.rig.dir)
	return cmd
}

// timeFirstScreen leaves the screen open if it succeeds.
func timeFirstScreen(cmd *exec.Cmd) (*screen, sample, error) {
	start := time.Now()
	s, err := openScreen(cmd)
	if err == nil {
		if err = s.await(firstScreen); err != nil {
			s.close()
		}
	}
	return s, sample{took: time.Since(start)}, err
}

func (r *rig) openAgent(ctx context.Context) (*agentRig, error) {
	p := project{rig: r, dir: filepath.Join(r.dir, "agent"), files: 100}
	definition, err := p.space(ctx, "agent", "claude", "--definition").Output()
	// It gets no host to reach, and none of this user's files.
	definition = regexp.MustCompile(`(?m)^(hosts|copy|settings|  \.claude/settings.json):.*\n`).ReplaceAll(definition, nil)
	agents := filepath.Join(r.dir, "space", "agents")
	err = errors.Join(err, p.write(), os.WriteFile(filepath.Join(p.dir, "space.yaml"), []byte("network: none\n"), 0o644),
		os.MkdirAll(agents, 0o755), os.WriteFile(filepath.Join(agents, "claude.yaml"), definition, 0o644))
	if err != nil {
		return nil, err
	}
	a := &agentRig{project: p}
	if a.screen, _, err = timeFirstScreen(p.inFolder(ctx, "claude", "--no-key")); err != nil {
		return nil, err
	}
	r.atEnd(func() error { a.screen.close(); return nil })
	found, err := r.api.FindSandbox(ctx, "agent")
	a.id, r.kept = found.ID, append(r.kept, found.ID)
	return a, errors.Join(err, sleep(ctx, 30*time.Second)) // until it has finished starting
}

func withAgent(contenders func(*agentRig, context.Context) ([]contender, error)) func(context.Context, *rig) ([]contender, error) {
	return func(ctx context.Context, r *rig) ([]contender, error) {
		a, err := r.openAgent(ctx)
		if err != nil {
			return nil, err
		}
		return contenders(a, ctx)
	}
}

func (a *agentRig) starts(ctx context.Context) ([]contender, error) {
	processes, err := a.api.Processes(ctx, a.id, false)
	if err != nil || len(processes) != 1 {
		return nil, errors.Join(err, fmt.Errorf("the sandbox has %d processes", len(processes)))
	}
	inNew := a.tidily(func(ctx context.Context, p project) (sample, error) {
		s, taken, err := timeFirstScreen(p.inFolder(ctx, "claude", "--no-key", "--name", projectSandbox))
		if err == nil {
			s.close()
		}
		return taken, err
	})
	inRunning := func(ctx context.Context) (sample, error) {
		s, taken, err := timeFirstScreen(a.space(ctx, append([]string{"exec", "-it", string(a.id), "--"}, processes[0].Command...)...))
		if err == nil {
			s.close()
			err = a.run(ctx, a.id, "pkill", "-KILL", "--newest", "--exact", "claude")
		}
		return taken, err
	}
	return []contender{{name: "space claude", take: inNew}, {name: "its start in a running sandbox", take: inRunning}}, nil
}

func (a *agentRig) checkpoint(ctx context.Context) error {
	started, err := a.api.CreateSnapshot(ctx, a.id, engine.CreateSnapshot{Checkpoint: &engine.Checkpoint{Kind: engine.CheckpointTurn}})
	if err == nil {
		_, err = a.api.Wait(ctx, started.OperationRef)
	}
	return err
}

func (a *agentRig) checkpoints(context.Context) ([]contender, error) {
	silence := func(ctx context.Context) (longest sample, err error) {
		ticks, err := a.api.Exec(ctx, a.id, engine.CreateCommand{
			Command: []string{"perl", "-e", `open F, ">>edited"; print F "line\n"; close F; $| = 1; while (1) { print "."; select undef, undef, undef, 0.005 }`},
		})
		if err != nil {
			return longest, err
		}
		defer func() { err = errors.Join(err, ticks.Signal(engine.SignalKill), ticks.Close()) }()
		for event := (engine.Event{}); err == nil && event.Type != engine.EventStdout; {
			event, err = ticks.Next()
		}
		done := make(chan error, 1)
		go func() { done <- a.checkpoint(ctx) }()
		for last := time.Now(); err == nil && len(done) == 0; {
			var event engine.Event
			if event, err = ticks.Next(); event.Type == engine.EventStdout {
				longest.took, last = max(longest.took, time.Since(last)), time.Now()
			}
		}
		return longest, errors.Join(err, <-done)
	}
	command := func(ctx context.Context) (sample, error) {
		return timeProcess(a.space(ctx, "exec", string(a.id), "--", "true"))
	}
	return []contender{{name: "checkpoint", take: silence}, {name: "exec", take: command}}, nil
}

func (a *agentRig) rewinds(ctx context.Context) ([]contender, error) {
	if err := a.checkpoint(ctx); err != nil {
		return nil, err
	}
	checkpoints, err := a.api.Checkpoints(ctx, a.id)
	if err != nil {
		return nil, err
	}
	// The plain rollback has a sandbox of its own, from the same checkpoint.
	forked, err := a.api.ForkSandbox(ctx, a.id, engine.Fork{Snapshot: string(checkpoints[0].ID)})
	if err != nil {
		return nil, err
	}
	twin := string(forked.Children[0].SandboxID)
	a.kept = append(a.kept, forked.Children[0].SandboxID)
	snapshot, err := a.space(ctx, "snapshot", "create", twin).Output()
	rewind := func(ctx context.Context) (sample, error) {
		for len(a.screen.output) > 0 {
			<-a.screen.output
		}
		start, cmd := time.Now(), a.inFolder(ctx, "rewind", string(a.id), fmt.Sprint(checkpoints[0].Checkpoint.Turn))
		err := errors.Join(cmd.Start(), a.screen.await("\x1b[H\x1b[2J"))
		if _, writeErr := a.screen.WriteString("§"); err == nil {
			err = errors.Join(writeErr, a.screen.await("§"))
		}
		return sample{took: time.Since(start)}, errors.Join(err, cmd.Wait())
	}
	rollback := func(ctx context.Context) (sample, error) {
		first, err := timeProcess(a.space(ctx, "rollback", "--yes", twin, strings.TrimSpace(string(snapshot))))
		second, execErr := timeProcess(a.space(ctx, "exec", twin, "--", "true"))
		return sample{took: first.took + second.took}, errors.Join(err, execErr)
	}
	return []contender{{name: "space rewind", take: rewind}, {name: "rollback and exec", take: rollback}}, err
}

func (r *rig) checkpointFootprint(ctx context.Context) ([]Reading, error) {
	const count, writtenMiB = 100, 1
	a, err := r.openAgent(ctx)
	if err != nil {
		return nil, err
	}
	err = a.checkpoint(ctx)
	before, beforeErr := r.poolUsedMiB()
	for i := 0; i < count && err == nil; i++ {
		err = errors.Join(r.run(ctx, a.id, "sh", "-c", fmt.Sprintf("head -c %dM /dev/urandom >new-%d", writtenMiB, i)), a.checkpoint(ctx))
	}
	after, afterErr := r.poolUsedMiB()
	title := fmt.Sprintf("agent-disk: The disk of %d checkpoints with a waiting agent, each after a new file of %d MiB", count, writtenMiB)
	return []Reading{{Title: title, Value: after - before, Most: 1.5 * count * writtenMiB, Unit: "MiB"}}, errors.Join(err, beforeErr, afterErr)
}
