package api

import (
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"example.com/space/engine"
	"example.com/space/engine/internal/dataplane"
	"example.com/space/engine/internal/httpserve"
	"example.com/space/engine/internal/workerapi"
)

// ProcessParams names a process in the path.
type ProcessParams struct {
	SandboxParam
	ProcessID engine.ProcessID `path:"process_id"`
}

func (p ProcessParams) ref() workerapi.ProcessRef {
	return workerapi.ProcessRef{Sandbox: p.SandboxID, Process: p.ProcessID}
}

type listProcessesInput struct {
	SandboxParam
	PageParams
	All bool `query:"all" doc:"Adds pending and exited processes."`
}

type processInput[Body any] struct {
	ProcessParams
	KeyParam
	Body Body
}

type killProcessInput struct {
	ProcessParams
	KeyParam
}

type signalProcess struct {
	Signal engine.Signal `json:"signal" minimum:"1" maximum:"64"`
}

type sessionInput[Body any] struct {
	SandboxParam
	KeyParam
	Body Body
}

type createFileSessionInput struct {
	SandboxParam
	KeyParam
}

func (s *Server) processRoutes() {
	const path = sandboxPath + "/processes/{process_id}"
	create := op("createCommand", http.MethodPost, sandboxPath+"/commands", http.StatusCreated,
		"Create a process, which starts when its stream is opened")
	create.Responses = map[string]*huma.Response{"201": {
		Description: "The session. With Accept: text/event-stream, its events, led by a command event.",
		Content: map[string]*huma.MediaType{
			jsonType:                  {Schema: schemaOf[engine.Command](s.schemas())},
			httpserve.EventStreamType: {Schema: schemaOf[engine.Event](s.schemas())},
		},
	}}
	stream(s, create, s.createCommand)
	route(s, get("listProcesses", sandboxPath+"/processes", "List live processes, oldest first"),
		func(c *call, in *listProcessesInput) (engine.Page[engine.Process], error) {
			return s.Processes.List(c, c.Caller, in.page(), in.SandboxID, in.All)
		})
	route(s, get("getProcess", path, "Get a process, also after its exit"), func(c *call, in *ProcessParams) (engine.Process, error) {
		return s.Processes.Get(c, c.Caller, in.ref())
	})
	route(s, op("killProcess", http.MethodPost, path+":kill", http.StatusOK, "Kill a process and all that it started"),
		func(c *call, in *killProcessInput) (acknowledgement, error) {
			return s.Processes.Signal(c, c.Caller, in.ref(), engine.SignalKill, in.key(c))
		})
	route(s, op("signalProcess", http.MethodPost, path+":signal", http.StatusOK, "Signal a process's group"),
		func(c *call, in *processInput[signalProcess]) (acknowledgement, error) {
			return s.Processes.Signal(c, c.Caller, in.ref(), in.Body.Signal, in.key(c))
		})
	route(s, op("attachProcess", http.MethodPost, path+":attach", http.StatusCreated, "Open another session on a process"),
		func(c *call, in *processInput[*engine.AttachProcess]) (engine.Command, error) {
			return s.Processes.Attach(c, c.Caller, in.ref(), orZero(in.Body).Owner, in.key(c))
		})
	route(s,
		op("createFileSession", http.MethodPost, sandboxPath+"/file-sessions", http.StatusCreated, "Open a session on a sandbox's files"),
		func(c *call, in *createFileSessionInput) (engine.FileSession, error) {
			return s.Processes.OpenFiles(c, c.Caller, in.SandboxID, in.key(c))
		})
	route(s, get("listListeningPorts", sandboxPath+"/listening-ports", "List the TCP ports that listen in a sandbox, without waking it"),
		func(c *call, in *SandboxParam) (engine.ListeningPorts, error) {
			return s.Processes.ListeningPorts(c, c.Caller, in.SandboxID)
		})
	route(s, op("createPortSession", http.MethodPost, sandboxPath+"/port-sessions", http.StatusCreated,
		"Open a session on a sandbox's TCP port"),
		func(c *call, in *sessionInput[engine.CreatePortSession]) (engine.PortSession, error) {
			return s.Processes.OpenPort(c, c.Caller, in.SandboxID, in.Body, in.key(c))
		})
}

func (s *Server) createCommand(c *call, in *sessionInput[engine.CreateCommand]) error {
	created, err := s.Processes.Create(c, c.Caller, in.SandboxID, in.Body, in.key(c))
	switch {
	case err != nil:
	case dataplane.WantsEvents(c.r):
		s.DataPlane.ServeCommand(c.w, c.r, created.Grant, &created.Command, created.Route)
	default:
		httpserve.WriteJSON(c.w, http.StatusCreated, created.Command)
	}
	return err
}
