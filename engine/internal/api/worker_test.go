package api_test

import (
	"cmp"
	"context"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/workerapi"
	"example.com/space/engine/internal/workerapi/workertest"
)

const workerID engine.WorkerID = "host"

func TestTheFakeWorkerKeepsTheContract(t *testing.T) {
	worker, peer := newMemoryWorker(), newMemoryWorker()
	worker.shares, worker.blobs = true, blob.Folder(t.TempDir())
	peer.shares, peer.blobs = true, worker.blobs
	workertest.Run(t, workertest.Subject{Worker: worker, Peer: peer})
}

// memoryWorker is a fake worker without VMs. Every process prints its arguments and exits.
type memoryWorker struct {
	id      engine.WorkerID
	builder *memoryBuilder
	// shares makes Suspend say that the sandbox is in the shared store, as in a cluster.
	shares bool
	// blobs, if set, is the shared store that receives snapshots and volumes.
	blobs blob.Store

	mu    sync.Mutex
	state workerState
}

type workerState struct {
	keptState
	sandboxes map[engine.SandboxID]workerapi.SandboxReport
	processes map[workerapi.ProcessRef]engine.Process
	// networks outlives a delete, so that tests can look at it afterwards.
	networks map[engine.SandboxID]workerapi.Network
	pools    []workerapi.PoolSpec
	egress   workerapi.Egress

	// starts, signals and sleepCalls record the calls that succeeded.
	starts     []workerapi.SandboxSpec
	signals    []engine.Signal
	sleepCalls []string

	// longCommands makes each new process run until it is signaled, as if a client had attached and left.
	longCommands bool
	// networkErr fails Configure and SetNetwork.
	networkErr error
	// beforeStart can delay or fail a Start or a Restore.
	beforeStart func(context.Context, workerapi.SandboxSpec) error
	// beforeSleepCall can delay or fail a pause, a suspend or a wake.
	beforeSleepCall func(ctx context.Context, call string) error
}

func newMemoryWorker() *memoryWorker {
	builder := &memoryBuilder{state: builderState{builds: map[engine.BuildID]memoryBuild{}}}
	return &memoryWorker{id: workerID, builder: builder, state: workerState{
		keptState: newKeptState(),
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

// try is edit for a change that can fail.
func (w *memoryWorker) try(change func(*workerState) error) (err error) {
	w.edit(func(s *workerState) { err = change(s) })
	return err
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
		Worker: w.id, Runtime: engine.Runtime{VMM: engine.VMMQEMU, Emulated: true},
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

func (s *workerState) find(id engine.SandboxID) (workerapi.SandboxReport, error) {
	sandbox, found := s.sandboxes[id]
	if !found {
		return sandbox, engine.Errorf(engine.CodeNotFound, "no such sandbox")
	}
	sandbox.Network = s.networks[id].Revision
	return sandbox, nil
}

func (s *workerState) fence(id engine.SandboxID, generation workerapi.Generation) error {
	if current := s.sandboxes[id].Generation; generation < current {
		return engine.Errorf(engine.CodeConflict, "the sandbox is at generation %d, past %d", current, generation)
	}
	return nil
}

func (s *workerState) hasVM(id engine.SandboxID) bool {
	phase := s.sandboxes[id].Phase
	return phase == workerapi.PhaseRunning || phase == workerapi.PhasePaused
}

// needGuest refuses a call unless the sandbox runs.
func (s *workerState) needGuest(id engine.SandboxID) error {
	sandbox, err := s.find(id)
	switch sandbox.Phase {
	case workerapi.PhasePaused, workerapi.PhaseSuspended:
		return workerapi.ErrAsleep.For(id)
	case workerapi.PhaseCrashed:
		return engine.Errorf(engine.CodeFailedPrecondition, "the sandbox has crashed")
	case workerapi.PhaseStopped:
		return engine.Errorf(engine.CodeServiceUnavailable, "the sandbox is stopped")
	}
	return err
}

func (s *workerState) setNetwork(id engine.SandboxID, network workerapi.Network) {
	if network.Revision >= s.networks[id].Revision {
		s.networks[id] = network
	}
}

func (s *workerState) forget(id engine.SandboxID) {
	delete(s.sandboxes, id)
	delete(s.attached, id)
	maps.DeleteFunc(s.processes, func(ref workerapi.ProcessRef, _ engine.Process) bool { return ref.Sandbox == id })
}

// activate runs the sandbox at the spec's generation. Unless it already does, prepare finds what it starts from.
func (w *memoryWorker) activate(ctx context.Context, spec workerapi.SandboxSpec, prepare func(*workerState) error) error {
	var hook func(context.Context, workerapi.SandboxSpec) error
	w.edit(func(s *workerState) { hook = s.beforeStart })
	if hook != nil {
		if err := hook(ctx, spec); err != nil {
			return err
		}
	}
	return w.try(func(s *workerState) error {
		if err := s.fence(spec.ID, spec.Generation); err != nil {
			return err
		}
		if now := s.sandboxes[spec.ID]; now.Phase != workerapi.PhaseRunning || now.Generation != spec.Generation {
			if _, err := s.find(spec.ID); err != nil && !spec.Create && spec.From.Shared == nil {
				return err
			}
			if err := prepare(s); err != nil {
				return err
			}
			s.sandboxes[spec.ID] = workerapi.SandboxReport{ID: spec.ID, Generation: spec.Generation, Phase: workerapi.PhaseRunning}
		}
		s.setNetwork(spec.ID, spec.Network)
		s.starts = append(s.starts, spec)
		return nil
	})
}

func (w *memoryWorker) Start(ctx context.Context, spec workerapi.SandboxSpec) error {
	return w.activate(ctx, spec, func(s *workerState) error {
		if spec.From.Deleted != "" && !s.deletedDisks[spec.From.Deleted] && spec.From.Shared == nil {
			return engine.Errorf(engine.CodeNotFound, "no such deleted sandbox")
		}
		return s.attachVolumes(ctx, w.blobs, spec)
	})
}

func (w *memoryWorker) Delete(_ context.Context, id engine.SandboxID) error {
	return w.try(func(s *workerState) error {
		if s.deleteErr == nil {
			s.forget(id)
		}
		return s.deleteErr
	})
}

func (w *memoryWorker) Stop(_ context.Context, id engine.SandboxID) error {
	w.edit(func(s *workerState) {
		if s.hasVM(id) {
			s.sandboxes[id] = workerapi.SandboxReport{ID: id, Generation: s.sandboxes[id].Generation, Phase: workerapi.PhaseStopped}
		}
	})
	return nil
}

func (w *memoryWorker) Inspect(_ context.Context, id engine.SandboxID) (report workerapi.SandboxReport, err error) {
	w.edit(func(s *workerState) { report, err = s.find(id) })
	return report, err
}

func (w *memoryWorker) Stats(_ context.Context, ids []engine.SandboxID) (stats []engine.SandboxStats, _ error) {
	w.edit(func(s *workerState) {
		for _, id := range ids {
			if s.hasVM(id) {
				stats = append(stats, engine.SandboxStats{ID: id})
			}
		}
	})
	return stats, nil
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

func (w *memoryWorker) SetNetwork(_ context.Context, id engine.SandboxID, network workerapi.Network) error {
	return w.try(func(s *workerState) error {
		_, err := s.find(id)
		if err = cmp.Or(s.networkErr, err); err == nil {
			s.setNetwork(id, network)
		}
		return err
	})
}

func (w *memoryWorker) Update(ctx context.Context, update workerapi.LiveUpdate) error {
	found, err := w.Inspect(ctx, update.ID)
	if err == nil && found.Phase != workerapi.PhaseRunning {
		err = engine.Errorf(engine.CodeFailedPrecondition, "it is %s", found.Phase)
	}
	return err
}

func (w *memoryWorker) NetworkLog(ctx context.Context, id engine.SandboxID, _ bool) (io.ReadCloser, error) {
	return w.log(ctx, id, `{"action":"deny","host":"a.test","port":80}`+"\n"+`{"action":"allow","host":"b.test"}`+"\n")
}

func (w *memoryWorker) Console(ctx context.Context, id engine.SandboxID, _ bool) (io.ReadCloser, error) {
	return w.log(ctx, id, "<html>\x1b[1mboot\xff")
}

func (w *memoryWorker) log(ctx context.Context, id engine.SandboxID, text string) (io.ReadCloser, error) {
	if _, err := w.Inspect(ctx, id); err != nil {
		return nil, err
	}
	return io.NopCloser(strings.NewReader(text)), nil
}

func (w *memoryWorker) DialGuest(_ context.Context, id engine.SandboxID) (io.ReadWriteCloser, error) {
	err := w.try(func(s *workerState) error { return s.needGuest(id) })
	return nil, cmp.Or[error](err, engine.Errorf(engine.CodeInternal, "the fake worker has no guest agent"))
}

const fakePID = 7

func (w *memoryWorker) CreateProcess(ctx context.Context, ref workerapi.ProcessRef, command engine.CreateCommand) (engine.Process, error) {
	err := w.try(func(s *workerState) error {
		err := s.needGuest(ref.Sandbox)
		if _, exists := s.processes[ref]; err != nil || exists {
			return err
		}
		process := engine.Process{ID: ref.Process, Command: command.Command, State: engine.ProcessPending, CreatedAt: time.Now()}
		if s.longCommands {
			process.State, process.PID = engine.ProcessRunning, fakePID
		}
		s.processes[ref] = process
		s.use(ref.Sandbox, process.CreatedAt)
		return nil
	})
	if err != nil {
		return engine.Process{}, err
	}
	return w.Process(ctx, ref)
}

func (w *memoryWorker) Processes(ctx context.Context, id engine.SandboxID) (processes []engine.Process, err error) {
	for ref, process := range w.snapshot().processes {
		if ref.Sandbox == id {
			processes = append(processes, process)
		}
	}
	slices.SortFunc(processes, func(a, b engine.Process) int { return cmp.Compare(a.ID, b.ID) })
	_, err = w.Inspect(ctx, id)
	return processes, err
}

func (s *workerState) findProcess(ref workerapi.ProcessRef) (engine.Process, error) {
	if process, found := s.processes[ref]; found {
		return process, nil
	}
	return engine.Process{}, engine.Errorf(engine.CodeNotFound, "no such process")
}

func (w *memoryWorker) Process(_ context.Context, ref workerapi.ProcessRef) (process engine.Process, err error) {
	w.edit(func(s *workerState) { process, err = s.findProcess(ref) })
	return process, err
}

// endProcess needs the guest, unless the process has already ended.
func (s *workerState) endProcess(ref workerapi.ProcessRef, exit engine.Exit) error {
	process, err := s.findProcess(ref)
	if err != nil || process.State == engine.ProcessExited {
		return err
	}
	if err := s.needGuest(ref.Sandbox); err != nil {
		return err
	}
	if exit.Status == engine.ExitExited {
		process.PID = fakePID
	}
	process.State, process.ExitCode, process.ExitStatus = engine.ProcessExited, &exit.Code, exit.Status
	s.processes[ref] = process
	return nil
}

func (w *memoryWorker) Signal(_ context.Context, ref workerapi.ProcessRef, signal engine.Signal) error {
	return w.try(func(s *workerState) error {
		err := s.endProcess(ref, engine.Exit{Code: 128 + int(signal), Status: engine.ExitSignaled})
		if err == nil {
			s.signals = append(s.signals, signal)
		}
		return err
	})
}

func (w *memoryWorker) Attach(ctx context.Context, request workerapi.AttachRequest) (workerapi.Output, error) {
	if !request.NoFollow {
		err := w.try(func(s *workerState) error {
			return s.endProcess(request.ProcessRef, engine.Exit{Status: engine.ExitExited})
		})
		if err != nil {
			return nil, err
		}
	}
	process, err := w.Process(ctx, request.ProcessRef)
	if err != nil {
		return nil, err
	}
	var events script
	if process.PID != 0 {
		events = append(events, engine.Event{Type: engine.EventProcessStarted, ProcessID: process.ID, PID: process.PID})
		if request.After == 0 && !request.Live {
			events = append(events, engine.Event{Type: engine.EventStdout, Seq: 1, Data: []byte(strings.Join(process.Command, " "))})
		}
	}
	if process.State == engine.ProcessExited {
		events = append(events, engine.Event{
			Type: engine.EventProcessExited, ProcessID: process.ID, ExitCode: process.ExitCode, Status: process.ExitStatus,
		})
	}
	return &events, nil
}

func (w *memoryWorker) DetachOwner(ctx context.Context, ref workerapi.ProcessRef) error {
	_, err := w.Process(ctx, ref)
	return err
}

// script is a process's output.
type script []engine.Event

func (s *script) Next() (event engine.Event, err error) {
	if len(*s) == 0 {
		return event, io.EOF
	}
	event, *s = (*s)[0], (*s)[1:]
	return event, nil
}

func (s *script) Close() error { return nil }
