package client

import (
	"context"
	"encoding/json"
	"math"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/dataplane"
	"example.com/space/engine/internal/dataplane/workertest"
	"example.com/space/engine/internal/fleet"
	"example.com/space/engine/internal/sessiontoken"
	"example.com/space/engine/internal/workerapi"
)

type state = workertest.State

// rig is the real data plane on loopback, before a worker in memory, with the management routes that sessions need.
type rig struct {
	*workertest.Worker
	t       testing.TB
	ctx     context.Context
	client  *Client
	api     *http.ServeMux
	wires   *wires
	sandbox engine.SandboxID
	process engine.ProcessID

	tokens *sessiontoken.Signer
	plane  *dataplane.Server
	// expired is how many of the next tokens are minted already expired.
	expired atomic.Int32
	mints   atomic.Int32
}

func newRig(t testing.TB) *rig {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	r := &rig{
		Worker: workertest.New(), t: t, ctx: ctx, api: http.NewServeMux(),
		sandbox: engine.NewSandboxID(), process: engine.NewProcessID(), tokens: sessiontoken.NewSigner([]byte("key")),
	}
	r.plane = dataplane.New(dataplane.Config{Tokens: r.tokens, Route: r.Route})
	r.api.HandleFunc("POST /v1/sandboxes/{id}/commands", r.createCommand)
	r.api.HandleFunc("POST /v1/sandboxes/{id}/processes/{action}", r.actOnProcess)
	r.api.HandleFunc("POST /v1/sandboxes/{id}/file-sessions", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, engine.FileSession{URL: "/v1/sessions/fs_1/files", Token: r.tokens.Sign(r.grant("fs_1", false))})
	})
	api, plane := httptest.NewServer(r.api), httptest.NewUnstartedServer(r.plane)
	r.wires = &wires{Listener: plane.Listener}
	plane.Listener = r.wires
	plane.Start()
	t.Cleanup(api.Close)
	t.Cleanup(plane.Close)
	r.client = must(New(Config{APIURL: api.URL, DataPlaneURL: plane.URL, Token: "admin"}))(t)
	return r
}

func (r *rig) grant(session engine.SessionID, owner bool) sessiontoken.Grant {
	r.mints.Add(1)
	life := engine.AttachWindow
	if r.expired.Add(-1) >= 0 {
		life = -life
	}
	return sessiontoken.Grant{Session: session, Sandbox: r.sandbox, Owner: owner, ExpiresAt: time.Now().Add(life)}
}

func (r *rig) command(grant sessiontoken.Grant) *engine.Command {
	path := "/v1/sessions/" + string(r.process)
	return &engine.Command{
		SessionID: grant.Session, ProcessID: r.process, SandboxID: r.sandbox,
		Attach: engine.Attach{URL: path + "/attach", EventsURL: path + "/events", Token: r.tokens.Sign(grant)},
	}
}

func (r *rig) createCommand(w http.ResponseWriter, request *http.Request) {
	_ = json.NewDecoder(request.Body).Decode(new(engine.CreateCommand))
	grant := r.grant(engine.SessionID(r.process), true)
	if dataplane.WantsEvents(request) {
		r.plane.ServeCommand(w, request, grant, r.command(grant), fleet.Route{})
		return
	}
	reply(w, r.command(grant))
}

func (r *rig) actOnProcess(w http.ResponseWriter, request *http.Request) {
	var body struct {
		engine.AttachProcess
		Signal engine.Signal `json:"signal"`
	}
	_ = json.NewDecoder(request.Body).Decode(&body)
	if strings.HasSuffix(request.URL.Path, ":signal") {
		reply(w, r.Signal(request.Context(), workerapi.ProcessRef{}, body.Signal))
		return
	}
	reply(w, r.command(r.grant(engine.SessionID(r.process), body.Owner)))
}

func (r *rig) exec(stdin bool) *Session {
	r.t.Helper()
	return r.closing(r.client.Exec(r.ctx, r.sandbox, engine.CreateCommand{Command: []string{"program"}, Stdin: stdin}))
}

func (r *rig) attach(options AttachOptions) *Session {
	r.t.Helper()
	return r.closing(r.client.Attach(r.ctx, r.sandbox, r.process, options))
}

func (r *rig) closing(session *Session, err error) *Session {
	r.t.Helper()
	check(r.t, err)
	r.t.Cleanup(func() { _ = session.Close() })
	return session
}

func (r *rig) await(what string, holds func(*state) bool) {
	r.t.Helper()
	if err := r.Await(r.ctx, holds); err != nil {
		r.t.Fatalf("waiting for %s: %v", what, err)
	}
}

func reply(w http.ResponseWriter, body any) { _ = json.NewEncoder(w).Encode(body) }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func randomBytes(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(data)
	return data
}

func onBothTransports(t *testing.T, test func(t *testing.T, r *rig, socket bool)) {
	t.Run("events", func(t *testing.T) { test(t, newRig(t), false) })
	t.Run("socket", func(t *testing.T) { test(t, newRig(t), true) })
}

// wires is a listener whose connections can be cut.
type wires struct {
	net.Listener
	mu   sync.Mutex
	open []net.Conn
	// budgets is how many bytes each of the next connections writes before it is cut.
	budgets []int
}

func (w *wires) Accept() (net.Conn, error) {
	conn, err := w.Listener.Accept()
	if err != nil {
		return nil, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.open = append(w.open, conn)
	budget := math.MaxInt
	if len(w.budgets) > 0 {
		budget, w.budgets = w.budgets[0], w.budgets[1:]
	}
	return &wire{Conn: conn, budget: budget}, nil
}

// cut ends the open connections, and sets the budgets of the next ones.
func (w *wires) cut(budgets ...int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, conn := range w.open {
		_ = conn.Close()
	}
	w.open, w.budgets = nil, budgets
}

type wire struct {
	net.Conn
	budget int
}

func (w *wire) Write(data []byte) (int, error) {
	n, err := w.Conn.Write(data[:min(len(data), w.budget)])
	if w.budget -= n; w.budget == 0 {
		_ = w.Close()
		return n, net.ErrClosed
	}
	return n, err
}
