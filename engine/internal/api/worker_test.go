package api_test

import (
	"cmp"
	"context"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/workerapi"
)

const workerID engine.WorkerID = "host"

// memoryWorker keeps the worker's contract without VMs. Every process prints its arguments and exits.
type memoryWorker struct {
	workerapi.Worker
	builder *memoryBuilder

	mu    sync.Mutex
	state workerState
}

type workerState struct {
	sandboxes map[engine.SandboxID]workerapi.SandboxReport
	processes map[workerapi.ProcessRef]engine.Process
	starts    []workerapi.SandboxSpec
	signals   []engine.Signal
	pools     []workerapi.PoolSpec
	egress    workerapi.Egress
	networks  map[engine.SandboxID]workerapi.Network
	// networkErr fails Configure and SetNetwork.
	networkErr error
	// beforeStart can delay or fail a Start.
	beforeStart func(context.Context, workerapi.SandboxSpec) error
}

func newMemoryWorker() *memoryWorker {
	return &memoryWorker{builder: &memoryBuilder{state: builderState{builds: map[engine.BuildID]memoryBuild{}}}, state: workerState{
		sandboxes: map[engine.SandboxID]workerapi.SandboxReport{},
		processes: map[workerapi.ProcessRef]engine.Process{},
		networks:  map[engine.SandboxID]workerapi.Network{},
	}}
}

func (w *memoryWorker) edit(change func(*workerState)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change(&w.state)
}

func (w *memoryWorker) snapshot() (state workerState) {
	w.edit(func(s *workerState) {
		state = *s
		state.sandboxes, state.processes = maps.Clone(s.sandboxes), maps.Clone(s.processes)
		state.networks = maps.Clone(s.networks)
	})
	return state
}

func (w *memoryWorker) onStart(hook func(context.Context, workerapi.SandboxSpec) error) {
	w.edit(func(s *workerState) { s.beforeStart = hook })
}

func (w *memoryWorker) setPhase(id engine.SandboxID, phase workerapi.Phase, message string) {
	w.edit(func(s *workerState) {
		s.sandboxes[id] = workerapi.SandboxReport{ID: id, Generation: s.sandboxes[id].Generation, Phase: phase, Message: message}
	})
}

func (w *memoryWorker) report() workerapi.Report {
	state := w.snapshot()
	report := workerapi.Report{
		Worker: workerID, Runtime: engine.Runtime{VMM: engine.VMMQEMU, Emulated: true},
		Capacity:  engine.Capacity{CPUs: 4, MemoryMiB: 4096, FreeMemoryMiB: 4096},
		Sandboxes: slices.Collect(maps.Values(state.sandboxes)), Egress: state.egress.Revision, Builds: w.builder.unfinished(),
	}
	for i, sandbox := range report.Sandboxes {
		report.Sandboxes[i].Network = state.networks[sandbox.ID].Revision
	}
	for _, pool := range state.pools {
		report.Pools = append(report.Pools, workerapi.PoolReport{Template: pool.Template.Digest, Resources: pool.Resources, Size: pool.Size, Ready: pool.Size})
	}
	return report
}

func (w *memoryWorker) Start(ctx context.Context, spec workerapi.SandboxSpec) (err error) {
	var hook func(context.Context, workerapi.SandboxSpec) error
	w.edit(func(s *workerState) { hook = s.beforeStart })
	if hook != nil {
		if err := hook(ctx, spec); err != nil {
			return err
		}
	}
	w.edit(func(s *workerState) {
		if _, known := s.sandboxes[spec.ID]; !known && !spec.Create && spec.From.Shared == nil {
			err = engine.Errorf(engine.CodeNotFound, "no disk")
			return
		}
		s.starts, s.networks[spec.ID] = append(s.starts, spec), spec.Network
		s.sandboxes[spec.ID] = workerapi.SandboxReport{ID: spec.ID, Generation: spec.Generation, Phase: workerapi.PhaseRunning}
	})
	return err
}

func (w *memoryWorker) Delete(_ context.Context, id engine.SandboxID) error {
	w.edit(func(s *workerState) { delete(s.sandboxes, id) })
	return nil
}

func (w *memoryWorker) Stop(_ context.Context, id engine.SandboxID) error {
	w.setPhase(id, workerapi.PhaseStopped, "")
	return nil
}

func (w *memoryWorker) Inspect(_ context.Context, id engine.SandboxID) (workerapi.SandboxReport, error) {
	if report, found := w.snapshot().sandboxes[id]; found {
		return report, nil
	}
	return workerapi.SandboxReport{}, engine.Errorf(engine.CodeNotFound, "no such sandbox")
}

func (w *memoryWorker) SetPools(_ context.Context, pools []workerapi.PoolSpec) error {
	w.edit(func(s *workerState) { s.pools = pools })
	return nil
}

func (w *memoryWorker) Configure(_ context.Context, egress workerapi.Egress) (err error) {
	w.edit(func(s *workerState) {
		if err = s.networkErr; err == nil && egress.Revision >= s.egress.Revision {
			s.egress = egress
		}
	})
	return err
}

func (w *memoryWorker) SetNetwork(ctx context.Context, id engine.SandboxID, network workerapi.Network) error {
	_, err := w.Inspect(ctx, id)
	w.edit(func(s *workerState) {
		if err = cmp.Or(s.networkErr, err); err == nil && network.Revision >= s.networks[id].Revision {
			s.networks[id] = network
		}
	})
	return err
}

func (w *memoryWorker) NetworkLog(context.Context, engine.SandboxID, bool) (io.ReadCloser, error) {
	return io.NopCloser(strings.NewReader(`{"action":"deny","host":"a.test","port":80}` + "\n" + `{"action":"allow","host":"b.test"}` + "\n")), nil
}

func (w *memoryWorker) CreateProcess(ctx context.Context, ref workerapi.ProcessRef, command engine.CreateCommand) (engine.Process, error) {
	if sandbox, _ := w.Inspect(ctx, ref.Sandbox); sandbox.Phase != workerapi.PhaseRunning {
		return engine.Process{}, engine.Errorf(engine.CodeInternal, "a command reached a sandbox that does not run")
	}
	w.edit(func(s *workerState) {
		if _, exists := s.processes[ref]; !exists {
			s.processes[ref] = engine.Process{ID: ref.Process, Command: command.Command, State: engine.ProcessPending, CreatedAt: time.Now()}
		}
	})
	return w.Process(ctx, ref)
}

func (w *memoryWorker) Processes(_ context.Context, id engine.SandboxID) (processes []engine.Process, _ error) {
	for ref, process := range w.snapshot().processes {
		if ref.Sandbox == id {
			processes = append(processes, process)
		}
	}
	return processes, nil
}

func (w *memoryWorker) Process(_ context.Context, ref workerapi.ProcessRef) (engine.Process, error) {
	if process, found := w.snapshot().processes[ref]; found {
		return process, nil
	}
	return engine.Process{}, engine.Errorf(engine.CodeNotFound, "no such process")
}

func (w *memoryWorker) Signal(_ context.Context, _ workerapi.ProcessRef, signal engine.Signal) error {
	w.edit(func(s *workerState) { s.signals = append(s.signals, signal) })
	return nil
}

func (w *memoryWorker) Attach(ctx context.Context, request workerapi.AttachRequest) (workerapi.Output, error) {
	process, err := w.Process(ctx, request.ProcessRef)
	return &script{
		{Type: engine.EventProcessStarted, ProcessID: process.ID, PID: 7},
		{Type: engine.EventStdout, Seq: 1, Data: []byte(strings.Join(process.Command, " "))},
		{Type: engine.EventProcessExited, ProcessID: process.ID, ExitCode: new(0), Status: engine.ExitExited},
	}, err
}

func (w *memoryWorker) DetachOwner(context.Context, workerapi.ProcessRef) error { return nil }

func (w *memoryWorker) Console(context.Context, engine.SandboxID, bool) (io.ReadCloser, error) {
	return io.NopCloser(strings.NewReader("<html>\x1b[1mboot\xff")), nil
}

type script []engine.Event

func (s *script) Next() (event engine.Event, err error) {
	if len(*s) == 0 {
		return event, io.EOF
	}
	event, *s = (*s)[0], (*s)[1:]
	return event, nil
}

func (s *script) Close() error { return nil }
