package worker

import (
	"context"
	"maps"
	"slices"
	"sync"

	"example.com/space/engine"
	"example.com/space/engine/internal/worker/sandbox"
	"example.com/space/engine/internal/workerapi"
)

// registry is the worker's sandboxes, with the services that they share.
type registry struct {
	deps *sandbox.Deps

	mu        sync.Mutex
	sandboxes map[engine.SandboxID]*sandbox.Sandbox
}

func newRegistry(deps *sandbox.Deps) *registry {
	r := &registry{deps: deps, sandboxes: map[engine.SandboxID]*sandbox.Sandbox{}}
	deps.Unregister, deps.CheckUnattached = r.unregister, r.checkUnattached
	return r
}

func (r *registry) all() []*sandbox.Sandbox {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.sandboxes))
}

func (r *registry) find(id engine.SandboxID) (*sandbox.Sandbox, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if s, ok := r.sandboxes[id]; ok {
		return s, nil
	}
	return nil, engine.Errorf(engine.CodeNotFound, "worker %s has no sandbox %s", r.deps.WorkerID, id)
}

func (r *registry) unregister(id engine.SandboxID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.sandboxes, id)
}

// lock finds a sandbox and takes its lock. With create, an unknown sandbox is registered in PhaseNew.
func (r *registry) lock(ctx context.Context, id engine.SandboxID, create bool) (*sandbox.Locked, error) {
	if _, err := engine.ParseSandboxID(string(id)); err != nil { // the id becomes a folder's name
		return nil, err
	}
	for {
		r.mu.Lock()
		if _, known := r.sandboxes[id]; !known && create {
			s, l := sandbox.New(r.deps, id)
			r.sandboxes[id] = s
			r.mu.Unlock()
			return l, nil
		}
		r.mu.Unlock()
		s, err := r.find(id)
		if err != nil && create {
			continue
		} else if err != nil {
			return nil, err
		}
		l, err := s.Lock(ctx)
		if err != nil {
			return nil, err
		}
		if still, _ := r.find(id); still == s {
			return l, nil
		}
		l.Unlock() // it was deleted during the wait
	}
}

// withLock runs act under a sandbox's lock.
func (r *registry) withLock(ctx context.Context, id engine.SandboxID, act func(*sandbox.Locked) error) error {
	l, err := r.lock(ctx, id, false)
	if err != nil {
		return err
	}
	defer l.Unlock()
	return act(l)
}

// ifKnown is withLock for which an unknown sandbox is no error.
func (r *registry) ifKnown(ctx context.Context, id engine.SandboxID, act func(*sandbox.Locked) error) error {
	l, err := r.lock(ctx, id, false)
	if engine.CodeOf(err) == engine.CodeNotFound {
		return nil
	} else if err != nil {
		return err
	}
	defer l.Unlock()
	return act(l)
}

func (r *registry) checkUnattached(id engine.VolumeID) error {
	if _, err := engine.ParseVolumeID(string(id)); err != nil { // the id becomes a file's name
		return err
	}
	for _, s := range r.all() {
		if slices.ContainsFunc(s.Record().Spec.Volumes, func(named workerapi.VolumeSpec) bool { return named.ID == id }) {
			return engine.Errorf(engine.CodeConflict, "volume %s is attached to sandbox %s: delete that first", id, s.ID)
		}
	}
	return nil
}

// load registers and adopts a sandbox that an earlier worker left. It returns nil for an unfinished one.
func (r *registry) load(id engine.SandboxID) (*sandbox.Sandbox, error) {
	s, l := sandbox.New(r.deps, id)
	defer l.Unlock()
	if found, err := l.Load(); !found || err != nil {
		return nil, err
	}
	r.mu.Lock()
	r.sandboxes[id] = s
	r.mu.Unlock()
	return s, l.Adopt()
}
