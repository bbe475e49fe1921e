package api

import (
	"cmp"
	"net/http"
	"slices"

	"example.com/space/engine"
	"example.com/space/engine/internal/workerapi"
)

const processPath = sandboxPath + "/processes/{process_id}"

func (s *Server) processRoutes() {
	route(s, get("listProcesses", sandboxPath+"/processes", "List live processes, oldest first"), s.listProcesses)
	route(s, get("getProcess", processPath, "Get a process, also after its exit"), s.getProcess)
	route(s, op("killProcess", http.MethodPost, processPath+":kill", http.StatusOK, "Kill a process and all that it started"), s.killProcess)
	route(s, op("signalProcess", http.MethodPost, processPath+":signal", http.StatusOK, "Signal a process's group"), s.signalProcess)
}

// ProcessParams names a process in the path.
type ProcessParams struct {
	SandboxParam
	ProcessID string `path:"process_id"`
}

// process returns the worker of the process in the path, if its sandbox is the caller's.
func (s *Server) process(c *call, in ProcessParams) (workerapi.Worker, workerapi.ProcessRef, error) {
	process, err := engine.ParseProcessID(in.ProcessID)
	if err != nil {
		return nil, workerapi.ProcessRef{}, err
	}
	sandbox, route, err := s.located(c, in.SandboxParam)
	return route.Worker, workerapi.ProcessRef{Sandbox: sandbox, Process: process}, err
}

type listProcessesInput struct {
	SandboxParam
	PageParams
	All bool `query:"all" doc:"Adds pending and exited processes."`
}

func (s *Server) listProcesses(c *call, in *listProcessesInput) (engine.Page[engine.Process], error) {
	after, err := parseCursor(in.PageParams, engine.ParseProcessID)
	if err != nil {
		return engine.Page[engine.Process]{}, err
	}
	sandbox, route, err := s.located(c, in.SandboxParam)
	if err != nil {
		return engine.Page[engine.Process]{}, err
	}
	processes, err := route.Worker.Processes(c, sandbox)
	processes = slices.DeleteFunc(processes, func(p engine.Process) bool {
		return p.ID <= after || (!in.All && p.State != engine.ProcessRunning)
	})
	slices.SortFunc(processes, func(a, b engine.Process) int { return cmp.Compare(a.ID, b.ID) })
	return pageOf(in.PageParams, processes, func(last engine.Process) string { return string(last.ID) }), err
}

func (s *Server) getProcess(c *call, in *ProcessParams) (engine.Process, error) {
	worker, ref, err := s.process(c, *in)
	if err != nil {
		return engine.Process{}, err
	}
	return worker.Process(c, ref)
}

type killProcessInput struct {
	ProcessParams
	KeyParam
}

func (s *Server) killProcess(c *call, in *killProcessInput) (acknowledgement, error) {
	return s.signal(c, in.ProcessParams, in.KeyParam, engine.SignalKill)
}

type signalProcess struct {
	Signal engine.Signal `json:"signal" minimum:"1" maximum:"64"`
}

type signalProcessInput struct {
	ProcessParams
	KeyParam
	Body signalProcess
}

func (s *Server) signalProcess(c *call, in *signalProcessInput) (acknowledgement, error) {
	return s.signal(c, in.ProcessParams, in.KeyParam, in.Body.Signal)
}

func (s *Server) signal(c *call, process ProcessParams, key KeyParam, signal engine.Signal) (acknowledgement, error) {
	return once(s, c, key, signal, func(seed) (acknowledgement, error) {
		worker, ref, err := s.process(c, process)
		if err != nil {
			return acknowledgement{}, err
		}
		return acknowledgement{OK: true}, worker.Signal(c, ref, signal)
	})
}
