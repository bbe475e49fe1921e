package api

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"example.com/space/engine"
	"example.com/space/engine/internal/fleet"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/workerapi"
)

func (s *Server) sandboxRoutes() {
	route(s, op("createSandbox", http.MethodPost, "/v1/sandboxes", http.StatusAccepted, "Create a sandbox"), s.createSandbox)
	route(s, get("listSandboxes", "/v1/sandboxes", "List sandboxes, newest first"), s.listSandboxes)
	route(s, get("getSandbox", sandboxPath, "Get a sandbox"), s.getSandbox)
	route(s, op("deleteSandbox", http.MethodDelete, sandboxPath, http.StatusAccepted, "Delete a sandbox and its disk"),
		s.change(s.Store.QueueDelete))
	route(s, op("restartSandbox", http.MethodPost, sandboxPath+":restart", http.StatusAccepted, "Boot a sandbox from its disk"),
		s.change(s.Store.QueueRestart))
	console := get("getConsole", sandboxPath+"/console", "Read the serial console")
	console.Responses = map[string]*huma.Response{"200": {
		Description: "The guest's raw bytes. Escape them before showing them.",
		Content:     map[string]*huma.MediaType{"text/plain": {Schema: &huma.Schema{Type: huma.TypeString}}},
	}}
	stream(s, console, s.console)
}

type createSandboxInput struct {
	OperationParams
	Body engine.CreateSandbox
}

func (s *Server) createSandbox(c *call, in *createSandboxInput) (engine.OperationRef, error) {
	if err := in.Body.Validate(); err != nil {
		return engine.OperationRef{}, err
	}
	return operate(s, c, in.OperationParams, in.Body, func(id engine.OperationID) (store.Operation, error) {
		if err := s.Store.CheckName(c, c.Org, store.SandboxKind, in.Body.Name); err != nil {
			return store.Operation{}, err
		}
		select {
		case s.placing <- struct{}{}:
			defer func() { <-s.placing }()
		case <-c.Done():
			return store.Operation{}, c.Err()
		}
		sandbox, err := s.admit(c, in.Body)
		if err != nil {
			return store.Operation{}, err
		}
		sandbox.Deadline, sandbox.Annotations = in.Body.Deadline, in.Body.Annotations
		return s.Store.CreateSandbox(c, id, sandbox)
	})
}

// admit resolves a request's template, size and worker, so that one commit records all that a create needs.
func (s *Server) admit(c *call, request engine.CreateSandbox) (store.NewSandbox, error) {
	if request.FromSnapshot != "" {
		return s.admitFromSnapshot(c, request)
	}
	ref, template, err := s.templateToUse(c, request.Template)
	if err != nil {
		return store.NewSandbox{}, err
	}
	if template.Manifest.Snapshot != "" {
		return s.admitFromPublished(c, request, ref, template)
	}
	network, err := initialPolicy(request, template)
	if err != nil {
		return store.NewSandbox{}, err
	}
	if err := s.checkSecrets(c, request.Secrets); err != nil {
		return store.NewSandbox{}, err
	}
	workers, err := s.candidates(c)
	if err != nil {
		return store.NewSandbox{}, err
	}
	release := releaseOf(template)
	choice, mounts, err := s.placeWithVolumes(c, workers, release, request)
	return store.NewSandbox{
		ID: engine.NewSandboxID(), Org: c.Org, CreatedBy: c.Owner.User, Name: request.Name, Template: ref, Metadata: request.Metadata,
		Resources: choice.Resources, Worker: choice.Worker.ID, VMM: choice.Worker.VMM, IdleTimeout: request.IdleTimeout, IdleAction: request.IdleAction,
		Settings: store.Settings{Template: release, Env: request.Env, NetworkPolicy: &network, Secrets: request.Secrets}, Mounts: mounts,
	}, err
}

// candidates lists the workers, less what was placed on them since they reported. One alone leaves nothing to weigh.
func (s *Server) candidates(c *call) ([]store.Worker, error) {
	workers, err := s.Store.Workers(c)
	if err != nil || len(workers) < 2 {
		return workers, err
	}
	arrivals, err := s.Store.Arrivals(c)
	return fleet.Deduct(workers, arrivals), err
}

type changeSandboxInput struct {
	SandboxParam
	OperationParams
}

type queueFunc func(context.Context, engine.OperationID, store.OrgID, engine.SandboxID) (store.Operation, error)

func (s *Server) change(queue queueFunc) func(*call, *changeSandboxInput) (engine.OperationRef, error) {
	return func(c *call, in *changeSandboxInput) (engine.OperationRef, error) {
		sandbox, err := engine.ParseSandboxID(in.SandboxID)
		if err != nil {
			return engine.OperationRef{}, err
		}
		return operate(s, c, in.OperationParams, struct{}{}, func(id engine.OperationID) (store.Operation, error) {
			return queue(c, id, c.Org, sandbox)
		})
	}
}

func (s *Server) getSandbox(c *call, in *SandboxParam) (engine.Sandbox, error) {
	sandbox, err := s.sandbox(c, *in)
	return sandbox.Sandbox, err
}

type listSandboxesInput struct {
	PageParams
	Ref    string   `query:"ref" doc:"A name, an id, a short id, or the prefix and at least 8 digits of an id."`
	Labels []string `query:"label,explode" maxItems:"32" doc:"KEY=VALUE, or KEY alone. All must match."`
}

func (s *Server) listSandboxes(c *call, in *listSandboxesInput) (engine.Page[engine.Sandbox], error) {
	before, err := parseCursor(in.PageParams, engine.ParseSandboxID)
	if err != nil {
		return engine.Page[engine.Sandbox]{}, err
	}
	query := store.SandboxQuery{Ref: in.Ref, Before: before, Limit: in.size() + 1}
	for _, text := range in.Labels {
		label := store.Label{Key: text}
		if key, value, hasValue := strings.Cut(text, "="); hasValue {
			label = store.Label{Key: key, Value: &value}
		}
		if label.Key == "" {
			return engine.Page[engine.Sandbox]{}, invalid("label %.80q has no key: give KEY=VALUE, or KEY for any value", text)
		}
		query.Labels = append(query.Labels, label)
	}
	found, err := s.Store.Sandboxes(c, c.Org, query)
	sandboxes := make([]engine.Sandbox, len(found))
	for i := range found {
		sandboxes[i] = found[i].Sandbox
	}
	return pageOf(in.PageParams, sandboxes, func(last engine.Sandbox) string { return string(last.ID) }), err
}

type followInput struct {
	SandboxParam
	Follow bool `query:"follow"`
}

func (s *Server) console(c *call, in *followInput) error {
	return s.copyLog(c, in, "text/plain", workerapi.Worker.Console)
}

type openLogFunc func(workerapi.Worker, context.Context, engine.SandboxID, bool) (io.ReadCloser, error)

// copyLog does not wait for the sandbox to run: a boot that hangs is what the console is for.
func (s *Server) copyLog(c *call, in *followInput, contentType string, open openLogFunc) error {
	sandbox, err := s.sandbox(c, in.SandboxParam)
	if err := cmp.Or(err, sandbox.Reachable()); err != nil {
		return err
	}
	worker, err := s.Workers.Worker(c, sandbox.Worker)
	if err != nil {
		return err
	}
	log, err := open(worker, c, sandbox.ID, in.Follow)
	if err != nil {
		return err
	}
	defer log.Close()
	if _, err := io.Copy(startStream(c.w, contentType), log); err != nil {
		panic(http.ErrAbortHandler) // A clean end would say that this was all.
	}
	return nil
}
