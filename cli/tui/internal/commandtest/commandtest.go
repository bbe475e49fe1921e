// Package commandtest is an engine with one sandbox, whose commands a test scripts. Serve is for other routes.
package commandtest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/space/cli/internal/recordtest"
	"example.com/space/cli/tui/internal/ui/uitest"
	"example.com/space/engine"
)

// Sandbox is the id of the sandbox, which is named dev.
const Sandbox = engine.SandboxID("sbx_01900000-0000-7000-8000-000000000001")

// Engine is the engine, and a rig that is connected to it with the sandbox selected.
type Engine struct {
	*uitest.Rig
	Mux *http.ServeMux

	t         *testing.T
	mu        sync.Mutex
	sandbox   engine.Sandbox
	processes []engine.Process
	output    map[engine.ProcessID][]string
	requests  []string
	followers int
}

// New starts an engine whose sandbox runs.
func New(t *testing.T) *Engine {
	e := &Engine{Rig: uitest.New(t), Mux: http.NewServeMux(), t: t, output: map[engine.ProcessID][]string{}}
	const path = "/v1/sandboxes/" + string(Sandbox)
	reply := func(pattern string, answer func(*http.Request) any) {
		e.Mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			e.mu.Lock()
			defer e.mu.Unlock()
			_ = json.NewEncoder(w).Encode(answer(r))
		})
	}
	reply("GET "+path, func(*http.Request) any { return e.sandbox })
	reply("GET "+path+"/processes", func(*http.Request) any { return engine.Page[engine.Process]{Data: e.processes} })
	reply("POST "+path+"/processes/{action}", func(r *http.Request) any {
		id, _, _ := strings.Cut(r.PathValue("action"), ":")
		return engine.Command{SandboxID: Sandbox, ProcessID: engine.ProcessID(id),
			Attach: engine.Attach{EventsURL: "/events/" + id, Token: "t"}}
	})
	e.Mux.HandleFunc("GET /events/{id}", e.serveOutput)
	e.Env.Client = Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		e.mu.Lock()
		e.requests = append(e.requests, r.URL.RequestURI()+" "+string(body))
		e.mu.Unlock()
		e.Mux.ServeHTTP(w, r)
	}))
	e.Env.SelectedID = Sandbox
	e.Become(engine.StateRunning)
	return e
}

// Become changes the sandbox's state.
func (e *Engine) Become(state engine.SandboxState) {
	sandbox := engine.Sandbox{ID: Sandbox, Name: new("dev"), State: state}
	e.mu.Lock()
	e.sandbox = sandbox
	e.mu.Unlock()
	e.Apply(engine.Change{Type: engine.ChangeSandbox, Sandbox: &sandbox})
}

// Add adds a command, which runs unless it has an exit code. Pids count from 101.
func (e *Engine) Add(p engine.Process, output ...string) engine.ProcessID {
	e.mu.Lock()
	count := len(e.processes) + 1
	p.ID, p.PID, p.State = engine.ProcessID(fmt.Sprintf("proc_01900000-0000-7000-8000-%012d", count)), 100+count, engine.ProcessRunning
	if p.CreatedAt = uitest.Now.Add(time.Duration(count-10) * time.Minute); p.ExitCode != nil {
		p.State, p.EndedAt = engine.ProcessExited, new(p.CreatedAt.Add(3*time.Second))
	}
	e.processes, e.output[p.ID] = append(e.processes, p), output
	e.mu.Unlock()
	e.Apply(engine.Change{Type: engine.ChangeStats, Stats: []engine.SandboxStats{{ID: Sandbox, ProcessRevision: int64(count)}}})
	return p.ID
}

// Print adds a piece of output, which only a new connection sees.
func (e *Engine) Print(process engine.ProcessID, text string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.output[process] = append(e.output[process], text)
}

// Requests counts those whose address or body has a text.
func (e *Engine) Requests(text string) int {
	e.mu.Lock()
	defer e.mu.Unlock()
	return strings.Count(strings.Join(e.requests, "\n"), text)
}

// AwaitFollowers waits until so many streams are open.
func (e *Engine) AwaitFollowers(want int) {
	e.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); e.addFollowers(0) != want; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			e.t.Fatalf("%d streams are open, want %d", e.addFollowers(0), want)
		}
	}
}

func (e *Engine) addFollowers(count int) int {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.followers += count
	return e.followers
}

func (e *Engine) serveOutput(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", recordtest.MediaType)
	send := func(event engine.Event) { _, _ = w.Write(recordtest.Encode(event)) }
	e.mu.Lock()
	process := e.processes[slices.IndexFunc(e.processes, func(p engine.Process) bool { return string(p.ID) == r.PathValue("id") })]
	output, asleep := e.output[process.ID], e.sandbox.State != engine.StateRunning
	e.mu.Unlock()
	after, _ := strconv.Atoi(r.Header.Get("Last-Event-ID"))
	for i := after; i < len(output); i++ {
		send(engine.Event{Type: engine.EventStdout, Seq: engine.Seq(i + 1), Data: []byte(output[i])})
	}
	switch {
	case process.ExitCode != nil:
		send(engine.Event{Type: engine.EventProcessExited, ExitCode: process.ExitCode, Status: process.ExitStatus})
	case r.FormValue("follow") == "false":
		send(engine.Event{Type: engine.EventClosed, Reason: engine.ReasonCaughtUp})
	case asleep:
		e.t.Error("following a command woke its sandbox")
	default:
		e.addFollowers(1)
		defer e.addFollowers(-1)
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}
}
