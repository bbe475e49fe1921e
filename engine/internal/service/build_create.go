package service

import (
	"cmp"
	"context"
	"slices"

	"example.com/space/engine"
	"example.com/space/engine/internal/policy"
	"example.com/space/engine/internal/service/placement"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/workerapi"
)

// Create creates a build, which waits for its uploads and Start.
func (s *Builds) Create(ctx context.Context, caller Caller, request engine.CreateBuild, key Key) (engine.Build, error) {
	if err := request.Validate(); err != nil {
		return engine.Build{}, err
	}
	return once(ctx, s.shared, caller, key, request, func(seed seed) (engine.Build, error) {
		id := engine.BuildID(engine.BuildIDPrefix + seed)
		// It may be there from before a crash, or from another process.
		if earlier, err := s.get(ctx, caller, id); engine.CodeOf(err) != engine.CodeNotFound {
			return earlier, err
		}
		return s.create(ctx, caller, id, request)
	})
}

// create gives a build to a worker before it records it, so that a recorded build that its worker lacks has been lost.
func (s *Builds) create(ctx context.Context, caller Caller, id engine.BuildID, request engine.CreateBuild) (engine.Build, error) {
	ref, err := caller.tagToMove(request.Template)
	if err != nil {
		return engine.Build{}, err
	}
	for _, tag := range request.Tags {
		other, _ := ref.WithTag(tag) // Validate has checked it.
		if _, err := caller.tagToMove(other.String()); err != nil {
			return engine.Build{}, err
		}
	}
	spec := workerapi.BuildSpec{ID: id, Scope: cacheScope(caller.Org), Request: request, Admin: caller.Admin}
	if spec.Network, err = s.network(ctx, caller, request); err != nil {
		return engine.Build{}, err
	}
	if request.DefaultPolicy != nil {
		canonical, err := policy.Canonical(*request.DefaultPolicy)
		if err != nil {
			return engine.Build{}, err
		}
		spec.Request.DefaultPolicy = &canonical
	}
	inputs, err := s.inputsOf(ctx, caller, request)
	if err != nil {
		return engine.Build{}, err
	}
	spec.Templates, spec.Needs = inputs.templates, inputs.sources
	record := store.NewBuild{
		ID: id, Org: caller.Org, CreatedBy: caller.Owner.User, Template: ref, Tags: request.Tags, Needs: inputs.needs,
		Secrets: request.Secrets,
	}
	for _, base := range inputs.templates {
		record.Bases = append(record.Bases, base.Digest)
	}
	choice, err := s.place(ctx, caller, ref, inputs.sizing(), request.Resources)
	if err := cmp.Or(err, s.Store.CheckBuildLimit(ctx, caller.Org, id)); err != nil {
		return engine.Build{}, err
	}
	spec.Size, record.Worker = choice.Resources, choice.Worker.ID
	builder, err := s.builder(ctx, record.Worker)
	if err != nil {
		return engine.Build{}, err
	}
	if err := builder.CreateBuild(ctx, spec); err != nil {
		return engine.Build{}, err
	}
	if err := s.Store.CreateBuild(ctx, record); err != nil {
		return engine.Build{}, err
	}
	return s.get(ctx, caller, id)
}

func cacheScope(org store.OrgID) workerapi.CacheScope { return workerapi.CacheScope(org) }

func (s *Builds) network(ctx context.Context, caller Caller, request engine.CreateBuild) (network workerapi.Network, err error) {
	network.Revision = 1
	chosen := cmp.Or(request.NetworkPolicy, new(engine.NetworkOpen.Policy()))
	if network.Policy, err = policy.Change(*chosen, engine.ChangeNetwork{Deny: request.NetworkDeny}); err != nil {
		return network, err
	}
	if err = s.secrets.check(ctx, caller, request.Secrets); err == nil {
		network.Secrets, err = s.Store.BuildBindings(ctx, caller.Org, caller.Owner.User, request.Secrets)
	}
	return network, err
}

// place prefers the worker that has the cache of the template's last build.
// The size is what a plain create of the result gets there, so that it finds any boot snapshot that the build leaves.
func (s *Builds) place(
	ctx context.Context, caller Caller, ref engine.TemplateRef, base workerapi.Release, asked engine.Resources,
) (placement.Choice, error) {
	workers, err := s.candidates(ctx)
	if err != nil {
		return placement.Choice{}, err
	}
	last, err := s.Store.Builds(ctx, caller.Org, store.BuildQuery{Template: ref.String(), Limit: 1})
	if err != nil {
		return placement.Choice{}, err
	}
	if i := slices.IndexFunc(workers, func(w store.Worker) bool { return len(last) > 0 && w.ID == last[0].Worker }); i >= 0 {
		if choice, err := placement.Place(workers[i:i+1], base, asked); err == nil {
			return choice, nil
		}
	}
	return placement.Place(workers, base, asked)
}
