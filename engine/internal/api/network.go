package api

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"example.com/space/engine"
	"example.com/space/engine/internal/policy"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/workerapi"
)

const (
	networkPath   = sandboxPath + "/network"
	jsonLinesType = "application/jsonl"
	// pushTimeout bounds the wait for a worker. The controller carries on from there.
	pushTimeout = 30 * time.Second
)

func (s *Server) networkRoutes() {
	route(s, get("getNetwork", networkPath, "Get a sandbox's network policy"), s.getNetwork)
	route(s, op("setNetwork", http.MethodPut, networkPath, http.StatusOK, "Replace a sandbox's network policy"), s.setNetwork)
	route(s, op("changeNetwork", http.MethodPost, networkPath+":change", http.StatusOK, "Add rules to a sandbox's network policy"), s.changeNetwork)
	log := get("getNetworkLog", networkPath+"/log", "Read the gateway's decisions")
	log.Responses = map[string]*huma.Response{"200": {
		Description: "One decision on each line. Its text is the guest's: escape it before showing it.",
		Content:     map[string]*huma.MediaType{jsonLinesType: {Schema: schemaOf[engine.NetworkDecision](s.schemas())}},
	}}
	stream(s, log, s.networkLog)
	route(s, op("setHostNetwork", http.MethodPut, "/v1/engine/network", http.StatusOK, "Tell the gateway of the host's proxy, certificates and mirrors"),
		s.setHostNetwork)
}

// initialPolicy is the request's, else the template's, else open, less what the request denies.
func initialPolicy(request engine.CreateSandbox, template engine.Template) (engine.NetworkPolicy, error) {
	chosen := cmp.Or(request.NetworkPolicy, template.Manifest.Config.Network, new(engine.NetworkOpen.Policy()))
	return policy.Change(*chosen, engine.ChangeNetwork{Deny: request.NetworkDeny})
}

func (s *Server) getNetwork(c *call, in *SandboxParam) (engine.NetworkPolicy, error) {
	sandbox, err := s.sandbox(c, *in)
	if err != nil {
		return engine.NetworkPolicy{}, err
	}
	_, network, err := s.Store.Network(c, sandbox.ID)
	return network.Policy, err
}

type setNetworkInput struct {
	SandboxParam
	Body engine.NetworkPolicy
}

func (s *Server) setNetwork(c *call, in *setNetworkInput) (engine.NetworkPolicy, error) {
	return s.editPolicy(c, in.SandboxParam, func(engine.NetworkPolicy) (engine.NetworkPolicy, error) { return policy.Canonical(in.Body) })
}

type changeNetworkInput struct {
	SandboxParam
	Body engine.ChangeNetwork
}

// changeNetwork takes no idempotency key: repeating a change has no further effect.
func (s *Server) changeNetwork(c *call, in *changeNetworkInput) (engine.NetworkPolicy, error) {
	return s.editPolicy(c, in.SandboxParam, func(current engine.NetworkPolicy) (engine.NetworkPolicy, error) {
		return policy.Change(current, in.Body)
	})
}

// editPolicy pushes even a policy that has not changed: this may be the retry of one that never reached the worker.
func (s *Server) editPolicy(c *call, in SandboxParam, edit store.PolicyEdit) (engine.NetworkPolicy, error) {
	id, err := engine.ParseSandboxID(in.SandboxID)
	if err != nil {
		return engine.NetworkPolicy{}, err
	}
	edited, err := s.Store.EditPolicy(c, c.Org, id, edit)
	if err != nil {
		return engine.NetworkPolicy{}, err
	}
	return edited, s.pushNetwork(c, id)
}

// pushNetwork returns once the sandbox's stored network is in force, or there is no sandbox left to enforce it on.
func (s *Server) pushNetwork(ctx context.Context, id engine.SandboxID) error {
	ctx, cancel := context.WithTimeout(ctx, pushTimeout)
	defer cancel()
	err := s.router.EnforceNetwork(ctx, id)
	if code := engine.CodeOf(err); err == nil || code == engine.CodeNotFound || code == engine.CodeFailedPrecondition {
		return nil
	}
	return notYetInForce("in sandbox "+string(id), err)
}

func notYetInForce(where string, cause error) error {
	return engine.Errorf(engine.CodeServiceUnavailable,
		"the change is stored, but not yet in force %s (%v): it will be once the worker answers; repeat the request to be sure", where, cause)
}

func (s *Server) networkLog(c *call, in *followInput) error {
	return s.copyLog(c, in, jsonLinesType, workerapi.Worker.NetworkLog)
}
