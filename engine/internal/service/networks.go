package service

import (
	"context"
	"io"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/fleet"
	"example.com/space/engine/internal/policy"
	"example.com/space/engine/internal/store"
)

// pushTimeout bounds the wait for a worker to apply a change. After that, the controller keeps trying.
const pushTimeout = 30 * time.Second

// Networks reads and changes the network policies of sandboxes.
type Networks struct{ *shared }

// Get returns a sandbox's policy.
func (s *Networks) Get(ctx context.Context, caller Caller, id engine.SandboxID) (engine.NetworkPolicy, error) {
	sandbox, err := s.sandbox(ctx, caller, id)
	if err != nil {
		return engine.NetworkPolicy{}, err
	}
	_, network, err := s.Store.Network(ctx, sandbox.ID)
	return network.Policy, err
}

// Set replaces a sandbox's policy, and returns once it is in force.
func (s *Networks) Set(ctx context.Context, caller Caller, id engine.SandboxID, request engine.NetworkPolicy) (engine.NetworkPolicy, error) {
	return s.edit(ctx, caller, id, func(engine.NetworkPolicy) (engine.NetworkPolicy, error) { return policy.Canonical(request) })
}

// Change adds rules to a sandbox's policy. It takes no key, since a repeat has no further effect.
func (s *Networks) Change(
	ctx context.Context, caller Caller, id engine.SandboxID, request engine.ChangeNetwork,
) (engine.NetworkPolicy, error) {
	return s.edit(ctx, caller, id, func(current engine.NetworkPolicy) (engine.NetworkPolicy, error) {
		return policy.Change(current, request)
	})
}

// edit pushes even a policy that has not changed: this may be the retry of one that never reached the worker.
func (s *Networks) edit(ctx context.Context, caller Caller, id engine.SandboxID, edit store.PolicyEdit) (engine.NetworkPolicy, error) {
	sandbox, err := s.admit(ctx, caller, id)
	if err != nil {
		return engine.NetworkPolicy{}, err
	}
	edited, err := s.Store.EditPolicy(ctx, caller.Org, sandbox.ID, edit)
	if err != nil {
		return engine.NetworkPolicy{}, err
	}
	return edited, s.push(ctx, sandbox.ID)
}

// push returns once the sandbox's stored network is in force, or there is no sandbox left to enforce it on.
func (s *Networks) push(ctx context.Context, id engine.SandboxID) error {
	ctx, cancel := context.WithTimeout(ctx, pushTimeout)
	defer cancel()
	// A start or a wake must end first, since it may have read the earlier rules.
	sandbox, err := s.router.settled(ctx, id)
	if err == nil && sandbox.State != engine.StateSuspended { // A suspended sandbox gets the rules when it wakes.
		err = fleet.PushNetwork(ctx, s.Store, s.Workers, id)
	}
	if code := engine.CodeOf(err); err == nil || code == engine.CodeNotFound || code == engine.CodeFailedPrecondition {
		return nil
	}
	return notYetInForce("in sandbox "+string(id), err)
}

func notYetInForce(where string, cause error) error {
	return engine.Errorf(engine.CodeServiceUnavailable,
		"the change is stored, but not yet in force %s (%v): it will be once the worker answers; "+
			"repeat the request to be sure", where, cause)
}

// OpenLog opens the gateway's decisions about a sandbox, with one engine.NetworkDecision as JSON on each line.
func (s *Networks) OpenLog(ctx context.Context, caller Caller, id engine.SandboxID, follow bool) (io.ReadCloser, error) {
	id, worker, err := s.workerOf(ctx, caller, id)
	if err != nil {
		return nil, err
	}
	return worker.NetworkLog(ctx, id, follow)
}
