package api_test

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/fleet"
	"example.com/space/engine/internal/workerapi"
)

// sleeper is the fake worker's name in the tests of pause, suspend and wake.
type sleeper = memoryWorker

// withSleepers gives the rig a worker of each id. The first should be workerID.
func (r *rig) withSleepers(ids ...engine.WorkerID) []*memoryWorker {
	workers := r.withWorkers(ids, func(w *memoryWorker) {
		w.edit(func(s *workerState) { s.longCommands = true })
	})
	r.hear(workers...)
	return workers
}

// withWorkers adds workers while the controller is stopped. If there are several, they form a cluster.
func (r *rig) withWorkers(ids []engine.WorkerID, setUp func(*memoryWorker)) (workers []*memoryWorker) {
	r.stopController()
	for _, id := range ids {
		worker := r.worker
		if id != workerID {
			worker = newMemoryWorker()
			worker.id = id
		}
		worker.shares = len(ids) > 1
		setUp(worker)
		r.config.Workers.(fleet.Local)[id], workers = worker, append(workers, worker)
	}
	r.startController()
	return workers
}

// hear delivers each worker's report to the controller.
func (r *rig) hear(workers ...*memoryWorker) {
	r.Helper()
	for _, worker := range workers {
		r.check(r.control.Report(r.Context(), worker.report()))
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

func (w *memoryWorker) on(hook func(ctx context.Context, call string) error) {
	w.edit(func(s *workerState) { s.beforeSleepCall = hook })
}

func (w *memoryWorker) fail(call string, code engine.Code) {
	w.on(func(_ context.Context, made string) error {
		if made == call {
			return engine.Errorf(code, "no %s today", call)
		}
		return nil
	})
}

// hold makes one kind of call wait until release is called, or its context ends.
func (w *memoryWorker) hold(call string) (entered <-chan struct{}, release func()) {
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

func (w *memoryWorker) history() (calls string) {
	w.edit(func(s *workerState) { calls = fmt.Sprint(s.sleepCalls) })
	return calls
}

func (w *memoryWorker) phase(id engine.SandboxID) workerapi.Phase {
	return w.snapshot().sandboxes[id].Phase
}

func (w *memoryWorker) use(id engine.SandboxID, at time.Time) {
	w.edit(func(s *workerState) { s.use(id, at) })
}

func (s *workerState) use(id engine.SandboxID, at time.Time) {
	sandbox := s.sandboxes[id]
	sandbox.LastActive = at
	s.sandboxes[id] = sandbox
}

// sleepCall runs the hook and then the change, and records the call if both succeed.
func (w *memoryWorker) sleepCall(ctx context.Context, call string, change func(*workerState) error) error {
	var hook func(context.Context, string) error
	w.edit(func(s *workerState) { hook = s.beforeSleepCall })
	if hook != nil {
		if err := hook(ctx, call); err != nil {
			return err
		}
	}
	return w.try(func(s *workerState) error {
		err := change(s)
		if err == nil {
			s.sleepCalls = append(s.sleepCalls, call)
		}
		return err
	})
}

// putToSleep moves a sandbox that has a VM to the paused or the suspended phase.
func (s *workerState) putToSleep(step workerapi.Step, to workerapi.Phase) error {
	sandbox, err := s.find(step.ID)
	switch err = cmp.Or(err, s.fence(step.ID, step.Generation)); {
	case err != nil || sandbox.Phase == to:
		return err
	case !s.hasVM(step.ID):
		return engine.Errorf(engine.CodeFailedPrecondition, "the sandbox is %s", sandbox.Phase)
	case !step.IdleSince.IsZero() && sandbox.LastActive.After(step.IdleSince):
		return workerapi.ErrActive.For(step.ID)
	}
	sandbox.Phase = to
	s.sandboxes[step.ID] = sandbox
	return nil
}

func (w *memoryWorker) Pause(ctx context.Context, step workerapi.Step) error {
	return w.sleepCall(ctx, "pause", func(s *workerState) error { return s.putToSleep(step, workerapi.PhasePaused) })
}

func (w *memoryWorker) Suspend(ctx context.Context, step workerapi.Step) (saved workerapi.Saved, err error) {
	err = w.sleepCall(ctx, "suspend", func(s *workerState) error {
		if generation := s.sandboxes[step.ID].Generation; w.shares {
			prefix := fmt.Sprintf("%s%d/", blob.CapturePrefix(string(step.ID)), generation)
			saved.Shared = &workerapi.Shared{Prefix: prefix, Generation: generation}
		}
		return s.putToSleep(step, workerapi.PhaseSuspended)
	})
	return saved, err
}

func (w *memoryWorker) Wake(ctx context.Context, spec workerapi.SandboxSpec) (report workerapi.SandboxReport, err error) {
	err = w.sleepCall(ctx, "wake", func(s *workerState) error {
		sandbox, err := s.find(spec.ID)
		if spec.From.Shared != nil { // The worker fetches what it lacks.
			err = nil
		}
		if err := cmp.Or(err, s.fence(spec.ID, spec.Generation)); err != nil {
			return err
		}
		if sandbox.Phase == workerapi.PhaseCrashed {
			return s.needGuest(spec.ID)
		}
		sandbox.ID, sandbox.Generation, sandbox.Phase = spec.ID, spec.Generation, workerapi.PhaseRunning
		s.sandboxes[spec.ID] = sandbox
		s.setNetwork(spec.ID, spec.Network)
		report, err = s.find(spec.ID)
		return err
	})
	return report, err
}

func (w *memoryWorker) Evict(_ context.Context, step workerapi.Step) error {
	w.edit(func(s *workerState) {
		if s.sandboxes[step.ID].Generation < step.Generation {
			s.forget(step.ID)
		}
	})
	return nil
}
