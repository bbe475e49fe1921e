package api

import (
	"cmp"
	"slices"

	"example.com/space/engine"
	"example.com/space/engine/internal/fleet"
	"example.com/space/engine/internal/policy"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/workerapi"
)

type createBuildInput struct {
	KeyParam
	Body engine.CreateBuild
}

func (s *Server) createBuild(c *call, in *createBuildInput) (engine.Build, error) {
	if err := in.Body.Validate(); err != nil {
		return engine.Build{}, err
	}
	return once(s, c, in.KeyParam, in.Body, func(seed seed) (engine.Build, error) {
		id := engine.BuildID(engine.BuildIDPrefix + seed)
		// It may be there from before a crash, or from another process.
		if earlier, err := s.ownBuild(c, id); engine.CodeOf(err) != engine.CodeNotFound {
			return earlier, err
		}
		return s.newBuild(c, id, in.Body)
	})
}

// newBuild gives a build to a worker before it records it, so that a recorded build that its worker lacks has been lost.
func (s *Server) newBuild(c *call, id engine.BuildID, request engine.CreateBuild) (engine.Build, error) {
	ref, err := c.tagToMove(request.Template)
	if err != nil {
		return engine.Build{}, err
	}
	spec := workerapi.BuildSpec{ID: id, Scope: cacheScope(c.Org), Request: request, Admin: c.Admin}
	if spec.Network, err = s.buildNetwork(c, request); err != nil {
		return engine.Build{}, err
	}
	if request.DefaultPolicy != nil {
		canonical, err := policy.Canonical(*request.DefaultPolicy)
		if err != nil {
			return engine.Build{}, err
		}
		spec.Request.DefaultPolicy = &canonical
	}
	inputs, err := s.inputsOf(c, request)
	if err != nil {
		return engine.Build{}, err
	}
	spec.Templates = inputs.templates
	record := store.NewBuild{ID: id, Org: c.Org, CreatedBy: c.Owner.User, Template: ref, Tags: request.Tags, Needs: inputs.needs, Secrets: request.Secrets}
	for _, base := range inputs.templates {
		record.Bases = append(record.Bases, base.Digest)
	}
	choice, err := s.placeBuild(c, ref, inputs.sizing(), request.Resources)
	if err := cmp.Or(err, s.Store.RoomForBuild(c, c.Org, id)); err != nil {
		return engine.Build{}, err
	}
	spec.Size, record.Worker = choice.Resources, choice.Worker.ID
	builder, err := s.builder(c, record.Worker)
	if err != nil {
		return engine.Build{}, err
	}
	if err := builder.CreateBuild(c, spec); err != nil {
		return engine.Build{}, err
	}
	if err := s.Store.CreateBuild(c, record); err != nil {
		return engine.Build{}, err
	}
	return s.ownBuild(c, id)
}

func cacheScope(org store.OrgID) workerapi.CacheScope { return workerapi.CacheScope(org) }

func (s *Server) buildNetwork(c *call, request engine.CreateBuild) (network workerapi.Network, err error) {
	network.Revision = 1
	chosen := cmp.Or(request.NetworkPolicy, new(engine.NetworkOpen.Policy()))
	if network.Policy, err = policy.Change(*chosen, engine.ChangeNetwork{Deny: request.NetworkDeny}); err != nil {
		return network, err
	}
	if err = s.checkSecrets(c, request.Secrets); err == nil {
		network.Secrets, err = s.Store.BuildBindings(c, c.Org, c.Owner.User, request.Secrets)
	}
	return network, err
}

// placeBuild prefers the worker that has the cache of the template's last build.
// The size is what a plain create of the result gets there, so that it finds the shape that the build leaves.
func (s *Server) placeBuild(c *call, ref engine.TemplateRef, base workerapi.Release, asked engine.Resources) (fleet.Choice, error) {
	workers, err := s.candidates(c)
	if err != nil {
		return fleet.Choice{}, err
	}
	last, err := s.Store.Builds(c, c.Org, store.BuildQuery{Template: ref.String(), Limit: 1})
	if err != nil {
		return fleet.Choice{}, err
	}
	if i := slices.IndexFunc(workers, func(w store.Worker) bool { return len(last) > 0 && w.ID == last[0].Worker }); i >= 0 {
		if choice, err := fleet.Place(workers[i:i+1], base, asked); err == nil {
			return choice, nil
		}
	}
	return fleet.Place(workers, base, asked)
}
