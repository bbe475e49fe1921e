package worker

import (
	"context"

	"example.com/space/engine"
	"example.com/space/engine/internal/workerapi"
)

// Usage implements workerapi.Worker.
func (w *Worker) Usage(ctx context.Context) (engine.WorkerUsage, error) { return w.usage(ctx) }

// Evict implements workerapi.Worker.
func (w *Worker) Evict(ctx context.Context, step workerapi.Step) error {
	return w.ifKnown(ctx, step.ID, func(s *sandbox) error {
		if s.state().Spec.Generation < step.Generation {
			w.evict(s)
		}
		return nil
	})
}

// evict drops a sandbox that lives on elsewhere, so its processes are not said to have ended.
func (w *Worker) evict(s *sandbox) {
	s.processes.Close()
	s.dropMachine()
	w.forget(s)
}

// acquireAt is acquire for a step that must not be overtaken.
func (w *Worker) acquireAt(ctx context.Context, step workerapi.Step) (*sandbox, error) {
	s, err := w.acquire(ctx, step.ID, false)
	if err != nil {
		return nil, err
	}
	if err = w.open(); err == nil {
		err = s.fence(step.Generation)
	}
	if err != nil {
		s.unlock()
		return nil, err
	}
	return s, nil
}

func (s *sandbox) fence(generation workerapi.Generation) error {
	if current := s.state().Spec.Generation; generation < current {
		return engine.Errorf(engine.CodeConflict, "sandbox %s is at generation %d, past %d", s.id, current, generation)
	}
	return nil
}

// activation runs act on the locked sandbox, with the newest network rules in spec. With create, the sandbox may be new
// to the worker: it then has no phase, and is forgotten again if act fails.
func (w *Worker) activation(
	ctx context.Context, spec workerapi.SandboxSpec, create bool, act func(*sandbox, workerapi.SandboxSpec) error,
) (workerapi.SandboxReport, error) {
	s, err := w.acquire(ctx, spec.ID, create)
	if err != nil {
		return workerapi.SandboxReport{}, err
	}
	defer s.unlock()
	defer s.change()()
	before := s.state()
	if before.Spec.Network.Revision > spec.Network.Revision {
		spec.Network = before.Spec.Network
	}
	if err = w.mayStart(ctx); err == nil {
		err = s.fence(spec.Generation)
	}
	if err == nil {
		if spec.Create && before.Phase == workerapi.PhaseStopped { // a create that was cut short had no processes to lose
			s.note(func(r *sandboxRecord) { r.Lost = nil })
		}
		err = act(s, spec)
	}
	if err != nil && before.Phase == "" {
		w.evict(s)
	}
	return s.report(), err
}
