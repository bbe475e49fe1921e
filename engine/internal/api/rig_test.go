package api_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"example.com/space/engine"
	"example.com/space/engine/internal/api"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/controller"
	"example.com/space/engine/internal/dataplane"
	"example.com/space/engine/internal/e2b/edge"
	"example.com/space/engine/internal/fleet"
	"example.com/space/engine/internal/metrics"
	"example.com/space/engine/internal/service"
	"example.com/space/engine/internal/sessiontoken"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/store/storetest"
	"example.com/space/engine/internal/vault"
	"example.com/space/engine/internal/workerapi"
)

const (
	adminToken = "admin"
	sandboxes  = "/v1/sandboxes"
)

var suite storetest.Suite

func TestMain(m *testing.M) { os.Exit(suite.Run(m)) }

// openStores returns the API's store and the controller's. On PostgreSQL they share only the database, as two processes do.
func (r *rig) openStores() (front, back *store.Store) {
	closing := func(state *store.Store, err error) *store.Store {
		r.check(err)
		r.Cleanup(func() { r.check(state.Close()) })
		return state
	}
	if !suite.OnPostgres() {
		r.database = filepath.Join(r.TempDir(), "space.db")
		state := closing(store.OpenSQLite(r.Context(), r.database))
		return state, state
	}
	url, log := suite.NewDatabase(r), slog.New(slog.DiscardHandler)
	r.database = url
	return closing(store.OpenPostgres(r.Context(), url, log)), closing(store.OpenPostgres(r.Context(), url, log))
}

// rig is the real API, data plane, store and controller, over a memoryWorker.
type rig struct {
	testing.TB
	config          service.Config
	metrics         *metrics.Metrics
	dataPlane       api.DataPlane
	url, streams    string
	worker          *memoryWorker
	control         *controller.Controller
	controllerStore *store.Store
	stopController  func()
	// database is SQLite's path, or PostgreSQL's URL.
	database string
}

func newRig(t testing.TB) *rig {
	r := &rig{TB: t, worker: newMemoryWorker()}
	state, controllerStore := r.openStores()
	r.controllerStore = controllerStore
	key, err := vault.NewKey(make([]byte, vault.KeyBytes))
	r.check(err)
	r.config = service.Config{
		Mode: engine.ModeDirect, Store: state, Workers: fleet.Local{workerID: r.worker}, Blobs: blob.Folder(t.TempDir()), Key: key,
		AdminToken: adminToken, Tokens: sessiontoken.NewSigner([]byte("key")), Log: slog.New(slog.DiscardHandler),
	}
	r.metrics = metrics.New(prometheus.NewRegistry(), state, r.config.Workers)
	router := service.Router{Store: state, Workers: r.config.Workers}
	streams := dataplane.New(dataplane.Config{Tokens: r.config.Tokens, Route: router.Locate, Log: r.config.Log})
	r.dataPlane = api.DataPlane{ServeCommand: streams.ServeCommand, Describe: dataplane.Describe}
	r.url, r.streams = r.serve(r.newAPI()), r.serve(streams)
	r.startController()
	r.report()
	r.publish("base", manifestOf("image", 300<<20), "image").expect(http.StatusCreated)
	return r
}

// newAPI returns another copy of the API, which shares only the store with the others, as a second process would.
func (r *rig) newAPI() *api.Server {
	return api.New(api.Config{Service: service.New(r.config), DataPlane: r.dataPlane, Metrics: r.metrics, Log: r.config.Log})
}

func (r *rig) e2bConfig() edge.Config {
	return edge.Config{Service: service.New(r.config), Stash: r.config.Store, Blobs: r.config.Blobs, Tokens: r.config.Tokens, Log: r.config.Log}
}

func (r *rig) serve(handler http.Handler) string {
	server := httptest.NewServer(handler)
	r.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	return server.URL
}

func (r *rig) startController() {
	control := controller.New(r.controllerStore, r.config.Workers, r.config.Blobs, r.config.Key, r.config.Log)
	ctx, cancel := context.WithCancel(r.Context())
	var running sync.WaitGroup
	running.Go(func() { control.Run(ctx) })
	r.control, r.stopController = control, func() { cancel(); running.Wait() }
	r.Cleanup(r.stopController)
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) report() { r.check(r.control.Report(r.Context(), r.worker.report())) }

// holdStarts makes each Start wait until release is called, or its context ends.
func (r *rig) holdStarts() (entered <-chan engine.SandboxID, release func()) {
	arrivals, gate := make(chan engine.SandboxID, 100), make(chan struct{})
	r.worker.onStart(func(ctx context.Context, spec workerapi.SandboxSpec) error {
		arrivals <- spec.ID
		select {
		case <-gate:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	return arrivals, func() { close(gate) }
}

func (r *rig) eventually(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("never happened: %s", what)
		}
	}
}

type response struct {
	testing.TB
	status int
	header http.Header
	body   string
}

// send makes a request as the administrator. Headers are pairs of name and value. Any goroutine may call it.
func (r *rig) send(method, target, body string, headers ...string) response {
	if strings.HasPrefix(target, "/") {
		target = r.url + target
	}
	request, err := http.NewRequestWithContext(r.Context(), method, target, strings.NewReader(body))
	if err != nil {
		return response{TB: r, body: err.Error()}
	}
	headers = append([]string{"Authorization", "Bearer " + adminToken, "Content-Type", "application/json"}, headers...)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return response{TB: r, body: err.Error()}
	}
	defer reply.Body.Close()
	data, err := io.ReadAll(reply.Body)
	if err != nil {
		return response{TB: r, body: err.Error()}
	}
	return response{TB: r, status: reply.StatusCode, header: reply.Header, body: string(data)}
}

func (r *rig) get(target string, headers ...string) response {
	return r.send(http.MethodGet, target, "", headers...)
}

func (r *rig) post(target, body string, headers ...string) response {
	return r.send(http.MethodPost, target, body, headers...)
}

func (r response) expect(status int, mentions ...string) response {
	r.Helper()
	if r.status != status {
		r.Fatalf("status %d, want %d: %s", r.status, status, r.body)
	}
	for _, text := range mentions {
		if !strings.Contains(r.body, text) {
			r.Fatalf("the body lacks %q: %s", text, r.body)
		}
	}
	return r
}

func decode[T any](r response, status int) (value T) {
	r.Helper()
	if err := json.Unmarshal([]byte(r.expect(status).body), &value); err != nil {
		r.Fatalf("%v: %s", err, r.body)
	}
	return value
}

func pathOf(id engine.SandboxID) string { return sandboxes + "/" + string(id) }

func (r *rig) begin(method, target, body string) engine.OperationRef {
	r.Helper()
	return decode[engine.OperationRef](r.send(method, target+"?wait=0s", body), http.StatusAccepted)
}

func (r *rig) finish(ref engine.OperationRef, want engine.OperationState) engine.Operation {
	r.Helper()
	operation := decode[engine.Operation](r.get("/v1/operations/"+string(ref.OperationID)+"?wait=60s"), http.StatusOK)
	if operation.State != want {
		r.Fatalf("the operation is %s (%v), want %s", operation.State, operation.Err(), want)
	}
	return operation
}

func (r *rig) create(body string) engine.SandboxID {
	r.Helper()
	return r.finish(r.begin(http.MethodPost, sandboxes, body), engine.OpSucceeded).Result.SandboxID
}

func (r *rig) sandbox(id engine.SandboxID) engine.Sandbox {
	r.Helper()
	return decode[engine.Sandbox](r.get(pathOf(id)), http.StatusOK)
}

func manifestOf(rootfs string, imageSize int64) string {
	sum := sha256.Sum256([]byte(rootfs))
	return fmt.Sprintf(`{"format_version":1,"architecture":"amd64","rootfs":{"digest":%q,"size":%d,"image_size":%d}}`,
		engine.DigestFromSum(sum[:]), len(rootfs), imageSize)
}

func (r *rig) publish(name, manifest, rootfs string, headers ...string) response {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	r.check(form.WriteField("manifest", manifest))
	r.check(form.WriteField("rootfs", rootfs))
	r.check(form.Close())
	return r.post("/v1/templates?name="+name, body.String(), append(headers, "Content-Type", form.FormDataContentType())...)
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}
