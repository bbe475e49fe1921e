package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"example.com/space/cli/internal/commands"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

// sandbox is a sandbox on an engine.
type sandbox struct {
	api *client.Client
	id  engine.SandboxID
	// label is the name or id that the user would type.
	label string
}

// findSandbox asks the engine unless ref is a whole id, or came from a selector.
func (a *app) findSandbox(ctx context.Context, ref string) (sandbox, error) {
	api, err := a.client()
	if err != nil {
		return sandbox{}, err
	}
	if match, ok := a.selected[ref]; ok {
		return match, nil
	}
	if id, err := engine.ParseSandboxID(ref); err == nil {
		return sandbox{api: api, id: id, label: string(id)}, nil
	}
	found, err := api.FindSandbox(ctx, ref)
	return sandbox{api: api, id: found.ID, label: found.Label()}, err
}

// processes lists the sandbox's processes, oldest first.
func (s sandbox) processes(ctx context.Context, all bool) ([]engine.Process, error) {
	return commands.List(ctx, s.api, s.id, all)
}

func (s sandbox) output(process engine.ProcessID) commands.Output {
	return commands.Output{API: s.api, Sandbox: s.id, Process: process}
}

// findProcess resolves a pid, or an id in a form that engine.ParseIDPattern reads. Pids are too short to be taken for
// ids.
func (s sandbox) findProcess(ctx context.Context, ref string) (engine.Process, error) {
	if id, err := engine.ParseProcessID(ref); err == nil {
		return s.api.Process(ctx, s.id, id)
	}
	processes, err := s.processes(ctx, true)
	if err != nil {
		return engine.Process{}, err
	}
	pattern, _ := engine.ParseIDPattern(engine.ProcessIDPrefix, ref) // the zero value matches no id
	var matches []engine.Process
	for _, process := range slices.Backward(processes) { // a reused pid means its latest process
		if process.PID > 0 && strconv.Itoa(process.PID) == ref {
			return process, nil
		}
		if pattern.Matches(string(process.ID)) {
			matches = append(matches, process)
		}
	}
	switch len(matches) {
	case 1:
		return matches[0], nil
	case 0:
		return engine.Process{}, fmt.Errorf("%s has no process %.80q: `space ps -a %s` lists them", s.label, ref, s.label)
	default:
		return engine.Process{}, fmt.Errorf("%.80q matches %d processes: give a pid or the whole id, from `space ps -a %s`",
			ref, len(matches), s.label)
	}
}

// sandboxLabels returns a function that maps an id to its sandbox's name. It asks the engine once, and falls back to
// the id.
func sandboxLabels(ctx context.Context, api *client.Client) func(engine.SandboxID) string {
	labels := sync.OnceValue(func() map[engine.SandboxID]string {
		sandboxes, _ := api.Sandboxes(ctx)
		byID := map[engine.SandboxID]string{}
		for _, sandbox := range sandboxes {
			byID[sandbox.ID] = sandbox.Label()
		}
		return byID
	})
	return func(id engine.SandboxID) string { return cmp.Or(labels()[id], string(id)) }
}
