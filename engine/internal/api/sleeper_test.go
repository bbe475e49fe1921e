package api_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/fleet"
	"example.com/space/engine/internal/workerapi"
)

// sleeper is a memoryWorker whose sandboxes can sleep. The worker's lock guards its fields.
type sleeper struct {
	*memoryWorker
	id engine.WorkerID
	// shares makes it a worker of a cluster.
	shares bool
	calls  []string
	// before can delay or fail a pause, a suspend or a wake.
	before func(ctx context.Context, call string) error
}

// withSleepers gives the rig a worker of each id. The first should be workerID.
func (r *rig) withSleepers(ids ...engine.WorkerID) (workers []*sleeper) {
	r.stopController()
	for _, id := range ids {
		worker := &sleeper{memoryWorker: r.worker, id: id, shares: len(ids) > 1}
		if id != workerID {
			worker.memoryWorker = newMemoryWorker()
		}
		r.config.Workers.(fleet.Local)[id], workers = worker, append(workers, worker)
	}
	r.startController()
	r.hear(workers...)
	return workers
}

func (r *rig) hear(workers ...*sleeper) {
	r.Helper()
	for _, worker := range workers {
		report := worker.report()
		report.Worker = worker.id
		r.check(r.control.Report(r.Context(), report))
	}
}

func (r *rig) markAway(id engine.WorkerID) {
	worker, err := r.config.Store.Worker(r.Context(), id)
	r.check(err)
	r.check(r.config.Store.MarkAway(r.Context(), worker))
}

// do carries out a verb such as ":pause", and expects success.
func (r *rig) do(id engine.SandboxID, verb string) {
	r.Helper()
	r.finish(r.begin(http.MethodPost, pathOf(id)+verb, ""), engine.OpSucceeded)
}

func (r *rig) becomes(id engine.SandboxID, state engine.SandboxState) {
	r.Helper()
	r.eventually("the sandbox is "+string(state), func() bool {
		sandbox, err := r.config.Store.AnySandbox(r.Context(), id)
		return err == nil && sandbox.State == state
	})
}

func (w *sleeper) on(hook func(ctx context.Context, call string) error) {
	w.edit(func(*workerState) { w.before = hook })
}

func (w *sleeper) fail(call string, code engine.Code) {
	w.on(func(_ context.Context, made string) error {
		if made == call {
			return engine.Errorf(code, "no %s today", call)
		}
		return nil
	})
}

// hold makes one kind of call wait until release is called, or its context ends.
func (w *sleeper) hold(call string) (entered <-chan struct{}, release func()) {
	arrivals, gate := make(chan struct{}, 100), make(chan struct{})
	w.on(func(ctx context.Context, made string) error {
		if made == call {
			arrivals <- struct{}{}
			select {
			case <-gate:
			case <-ctx.Done():
			}
		}
		return ctx.Err()
	})
	return arrivals, func() { close(gate) }
}

func (w *sleeper) history() (calls string) {
	w.edit(func(*workerState) { calls = fmt.Sprint(w.calls) })
	return calls
}

func (w *sleeper) phase(id engine.SandboxID) workerapi.Phase { return w.snapshot().sandboxes[id].Phase }

func (w *sleeper) use(id engine.SandboxID, at time.Time) {
	w.edit(func(s *workerState) {
		sandbox := s.sandboxes[id]
		sandbox.LastActive = at
		s.sandboxes[id] = sandbox
	})
}

// shift moves a sandbox to a phase from one of the others, of which "" is that of a sandbox that is not here.
func (w *sleeper) shift(ctx context.Context, call string, step workerapi.Step, to workerapi.Phase, from ...workerapi.Phase) (err error) {
	var hook func(context.Context, string) error
	w.edit(func(*workerState) { hook = w.before })
	if hook != nil {
		if err := hook(ctx, call); err != nil {
			return err
		}
	}
	w.edit(func(s *workerState) {
		switch sandbox := s.sandboxes[step.ID]; {
		case step.Generation < sandbox.Generation || (sandbox.Phase != to && !slices.Contains(from, sandbox.Phase)):
			err = engine.Errorf(engine.CodeConflict, "cannot %s at generation %d: %+v", call, step.Generation, sandbox)
		case !step.IdleSince.IsZero() && sandbox.LastActive.After(step.IdleSince):
			err = workerapi.ErrActive.For(step.ID)
		default:
			sandbox.ID, sandbox.Generation, sandbox.Phase = step.ID, step.Generation, to
			s.sandboxes[step.ID], w.calls = sandbox, append(w.calls, call)
		}
	})
	return err
}

func (w *sleeper) asleep(id engine.SandboxID) error {
	if phase := w.phase(id); phase == workerapi.PhasePaused || phase == workerapi.PhaseSuspended {
		return workerapi.ErrAsleep.For(id)
	}
	return nil
}

func (w *sleeper) CreateProcess(_ context.Context, ref workerapi.ProcessRef, command engine.CreateCommand) (engine.Process, error) {
	process := engine.Process{ID: ref.Process, Command: command.Command, State: engine.ProcessRunning}
	err := w.asleep(ref.Sandbox)
	if err == nil {
		w.edit(func(s *workerState) { s.processes[ref] = process })
	}
	return process, err
}

func (w *sleeper) Signal(ctx context.Context, ref workerapi.ProcessRef, signal engine.Signal) error {
	if err := w.asleep(ref.Sandbox); err != nil {
		return err
	}
	return w.memoryWorker.Signal(ctx, ref, signal)
}

func (w *sleeper) Pause(ctx context.Context, step workerapi.Step) error {
	return w.shift(ctx, "pause", step, workerapi.PhasePaused, workerapi.PhaseRunning)
}

func (w *sleeper) Suspend(ctx context.Context, step workerapi.Step) (saved workerapi.Saved, err error) {
	if w.shares {
		prefix := fmt.Sprintf("%s%d/", blob.CapturePrefix(string(step.ID)), step.Generation)
		saved.Shared = &workerapi.Shared{Prefix: prefix, Generation: step.Generation}
	}
	return saved, w.shift(ctx, "suspend", step, workerapi.PhaseSuspended, workerapi.PhaseRunning, workerapi.PhasePaused)
}

func (w *sleeper) Wake(ctx context.Context, spec workerapi.SandboxSpec) (workerapi.SandboxReport, error) {
	from := []workerapi.Phase{workerapi.PhasePaused, workerapi.PhaseSuspended}
	if spec.From.Shared != nil {
		from = append(from, "")
	}
	err := w.shift(ctx, "wake", workerapi.Step{ID: spec.ID, Generation: spec.Generation}, workerapi.PhaseRunning, from...)
	if err != nil {
		return workerapi.SandboxReport{}, err
	}
	w.edit(func(s *workerState) { s.networks[spec.ID] = spec.Network })
	report := w.snapshot().sandboxes[spec.ID]
	report.Network = spec.Network.Revision
	return report, nil
}

func (w *sleeper) Evict(_ context.Context, step workerapi.Step) error {
	w.edit(func(s *workerState) {
		if s.sandboxes[step.ID].Generation < step.Generation {
			delete(s.sandboxes, step.ID)
		}
	})
	return nil
}
