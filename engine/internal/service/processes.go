package service

import (
	"cmp"
	"context"
	"io"
	"slices"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/fleet"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/internal/workerapi"
)

// Processes creates and signals the processes in sandboxes, and opens the data plane's sessions.
type Processes struct{ *shared }

// List returns a sandbox's running processes, oldest first. With all, it adds the pending and exited ones.
func (s *Processes) List(ctx context.Context, caller Caller, page Page, id engine.SandboxID, all bool) (engine.Page[engine.Process], error) {
	after, err := parseCursor(page, engine.ParseProcessID)
	if err != nil {
		return engine.Page[engine.Process]{}, err
	}
	sandbox, route, err := s.locate(ctx, caller, id)
	if err != nil {
		return engine.Page[engine.Process]{}, err
	}
	processes, err := route.Worker.Processes(ctx, sandbox)
	processes = slices.DeleteFunc(processes, func(p engine.Process) bool {
		return p.ID <= after || (!all && p.State != engine.ProcessRunning)
	})
	slices.SortFunc(processes, func(a, b engine.Process) int { return cmp.Compare(a.ID, b.ID) })
	return pageOf(page, processes, func(last engine.Process) string { return string(last.ID) }), err
}

// locate returns the route to a sandbox in any settled state, for a read.
func (s *Processes) locate(ctx context.Context, caller Caller, id engine.SandboxID) (engine.SandboxID, fleet.Route, error) {
	sandbox, err := s.sandbox(ctx, caller, id)
	if err != nil {
		return "", fleet.Route{}, err
	}
	route, err := s.router.locateFrom(ctx, sandbox)
	return sandbox.ID, route, err
}

// ListeningPorts returns none unless the sandbox is running.
func (s *Processes) ListeningPorts(ctx context.Context, caller Caller, id engine.SandboxID) (engine.ListeningPorts, error) {
	listening := engine.ListeningPorts{Ports: []engine.Port{}}
	sandbox, err := s.sandbox(ctx, caller, id)
	if err != nil || sandbox.State != engine.StateRunning {
		return listening, err
	}
	route, err := s.router.locateFrom(ctx, sandbox)
	if err != nil {
		return listening, err
	}
	agent := guestapi.NewClient(func(ctx context.Context) (io.ReadWriteCloser, error) { return route.Worker.DialGuest(ctx, sandbox.ID) })
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second) // the guest may never answer
	defer cancel()
	for _, table := range []guestapi.SocketTable{guestapi.TCP4Table, guestapi.TCP6Table} {
		ports, err := agent.ListeningPorts(ctx, table)
		if listening.Ports = append(listening.Ports, ports...); err != nil && engine.CodeOf(err) != engine.CodeNotFound {
			return listening, err
		}
	}
	slices.Sort(listening.Ports)
	listening.Ports = slices.Compact(listening.Ports)
	return listening, nil
}

// Get returns a process, also after its exit.
func (s *Processes) Get(ctx context.Context, caller Caller, ref workerapi.ProcessRef) (engine.Process, error) {
	process, err := engine.ParseProcessID(string(ref.Process))
	if err != nil {
		return engine.Process{}, err
	}
	sandbox, route, err := s.locate(ctx, caller, ref.Sandbox)
	if err != nil {
		return engine.Process{}, err
	}
	return route.Worker.Process(ctx, workerapi.ProcessRef{Sandbox: sandbox, Process: process})
}

// Signal sends a signal to a process's group.
func (s *Processes) Signal(
	ctx context.Context, caller Caller, ref workerapi.ProcessRef, signal engine.Signal, key Key,
) (Acknowledgement, error) {
	return useProcess(ctx, s, caller, ref, key, signal, func(worker workerapi.Worker, ref workerapi.ProcessRef) (Acknowledgement, error) {
		return Acknowledgement{OK: true}, worker.Signal(ctx, ref, signal)
	})
}

// useProcess admits the caller to a process's sandbox, and then calls use once with the process's worker.
func useProcess[Body, Out any](
	ctx context.Context, s *Processes, caller Caller, ref workerapi.ProcessRef, key Key, body Body,
	use func(workerapi.Worker, workerapi.ProcessRef) (Out, error),
) (none Out, err error) {
	sandbox, err := s.admit(ctx, caller, ref.Sandbox)
	process, idErr := engine.ParseProcessID(string(ref.Process))
	if err := cmp.Or(err, idErr); err != nil {
		return none, err
	}
	return once(ctx, s.shared, caller, key, body, func(seed) (Out, error) {
		if sandbox.missing != nil {
			return none, sandbox.missing
		}
		route, err := s.router.locateFrom(ctx, sandbox.Sandbox)
		if err != nil {
			return none, err
		}
		return use(route.Worker, workerapi.ProcessRef{Sandbox: sandbox.ID, Process: process})
	})
}
