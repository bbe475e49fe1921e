package api

import (
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"example.com/space/engine"
	"example.com/space/engine/internal/dataplane"
	"example.com/space/engine/internal/sessiontoken"
	"example.com/space/engine/internal/workerapi"
)

func (s *Server) commandRoutes() {
	create := op("createCommand", http.MethodPost, sandboxPath+"/commands", http.StatusCreated, "Create a process, which starts when its stream is opened")
	create.Responses = map[string]*huma.Response{"201": {
		Description: "The session. With Accept: text/event-stream, its events, led by a command event.",
		Content: map[string]*huma.MediaType{
			jsonType:        {Schema: schemaOf[engine.Command](s.schemas())},
			eventStreamType: {Schema: schemaOf[engine.Event](s.schemas())},
		},
	}}
	stream(s, create, s.createCommand)
	route(s, op("attachProcess", http.MethodPost, processPath+":attach", http.StatusCreated, "Open another session on a process"), s.attachProcess)
	route(s, op("createFileSession", http.MethodPost, sandboxPath+"/file-sessions", http.StatusCreated, "Open a session on a sandbox's files"),
		s.createFileSession)
}

type createCommandInput struct {
	SandboxParam
	KeyParam
	Body engine.CreateCommand
}

func (s *Server) createCommand(c *call, in *createCommandInput) error {
	if err := in.Body.Validate(); err != nil {
		return err
	}
	command, err := once(s, c, in.KeyParam, in.Body, func(seed seed) (engine.Command, error) {
		sandbox, err := s.sandbox(c, in.SandboxParam)
		if err != nil {
			return engine.Command{}, err
		}
		route, err := s.router.Route(c, sandbox.ID)
		if err != nil {
			return engine.Command{}, err
		}
		create := in.Body
		create.Cwd = sandbox.Annotations.Resolve(create.Cwd)
		ref := workerapi.ProcessRef{Sandbox: sandbox.ID, Process: engine.ProcessID(engine.ProcessIDPrefix + seed)}
		process, err := route.Worker.CreateProcess(c, ref, create)
		return s.session(sandbox.ID, process, true), err
	})
	if err != nil {
		return err
	}
	if dataplane.WantsEvents(c.r) {
		s.DataPlane.ServeEvents(c.w, c.r, newGrant(command.SessionID, command.SandboxID, true), &command)
	} else {
		writeJSON(c.w, http.StatusCreated, command)
	}
	return nil
}

type attachProcessInput struct {
	ProcessParams
	KeyParam
	Body *engine.AttachProcess
}

func (s *Server) attachProcess(c *call, in *attachProcessInput) (engine.Command, error) {
	owner := in.Body != nil && in.Body.Owner
	return once(s, c, in.KeyParam, owner, func(seed) (engine.Command, error) {
		worker, ref, err := s.process(c, in.ProcessParams)
		if err != nil {
			return engine.Command{}, err
		}
		process, err := worker.Process(c, ref)
		return s.session(ref.Sandbox, process, owner), err
	})
}

func newGrant(session engine.SessionID, sandbox engine.SandboxID, owner bool) sessiontoken.Grant {
	expires := time.Now().Add(engine.AttachWindow).Truncate(time.Second).UTC()
	return sessiontoken.Grant{Session: session, Sandbox: sandbox, Owner: owner, ExpiresAt: expires}
}

func sessionURL(session engine.SessionID, leaf string) string {
	return "/v1/sessions/" + string(session) + "/" + leaf
}

func (s *Server) session(sandbox engine.SandboxID, process engine.Process, owner bool) engine.Command {
	grant := newGrant(engine.SessionID(process.ID), sandbox, owner)
	command := engine.Command{
		SessionID: grant.Session, ProcessID: process.ID, SandboxID: sandbox, State: process.State,
		CreatedAt: process.CreatedAt.UTC(), UpdatedAt: time.Now().UTC(),
		Attach: engine.Attach{
			URL: sessionURL(grant.Session, "attach"), EventsURL: sessionURL(grant.Session, "events"),
			Token: s.Tokens.Sign(grant), ExpiresAt: grant.ExpiresAt, TokenTransport: "bearer",
		},
	}
	if process.State == engine.ProcessPending {
		command.ExpiresAt = new(command.CreatedAt.Add(engine.AttachWindow))
	}
	return command
}

type createFileSessionInput struct {
	SandboxParam
	KeyParam
}

func (s *Server) createFileSession(c *call, in *createFileSessionInput) (engine.FileSession, error) {
	return once(s, c, in.KeyParam, struct{}{}, func(seed seed) (engine.FileSession, error) {
		sandbox, err := s.sandbox(c, in.SandboxParam)
		if err == nil {
			_, err = s.router.Route(c, sandbox.ID)
		}
		if err != nil {
			return engine.FileSession{}, err
		}
		grant := newGrant(engine.SessionID(engine.FileSessionIDPrefix+seed), sandbox.ID, false)
		return engine.FileSession{
			SessionID: grant.Session, SandboxID: sandbox.ID, URL: sessionURL(grant.Session, "files"),
			Token: s.Tokens.Sign(grant), ExpiresAt: grant.ExpiresAt, Workdir: sandbox.Annotations.Resolve(""),
		}, nil
	})
}
