package api_test

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"example.com/space/engine"
	"example.com/space/engine/internal/e2b"
	"example.com/space/engine/internal/e2b/edge"
	"example.com/space/engine/internal/fleet"
	"example.com/space/engine/internal/service"
	"example.com/space/engine/internal/workerapi"
)

// closedDoor is a worker that counts the calls that would enter a guest, and refuses them.
type closedDoor struct {
	workerapi.Worker
	knocks atomic.Int64
}

func (d *closedDoor) knock() error {
	d.knocks.Add(1)
	return engine.Errorf(engine.CodeFailedPrecondition, "the door is closed")
}

func (d *closedDoor) DialGuest(context.Context, engine.SandboxID) (io.ReadWriteCloser, error) {
	return nil, d.knock()
}

func (d *closedDoor) Processes(context.Context, engine.SandboxID) ([]engine.Process, error) {
	return nil, d.knock()
}

func (d *closedDoor) CreateProcess(context.Context, workerapi.ProcessRef, engine.CreateCommand) (engine.Process, error) {
	return engine.Process{}, d.knock()
}

// e2bRig is a rig with an E2B listener, one sandbox with private ports, and a volume on it.
type e2bRig struct {
	*rig
	server *e2b.Server
	door   *closedDoor
	// grant makes the tokens that the listener would, even for a key that can no longer ask.
	grant       func(edge.Purpose, edge.ShortID, engine.TokenID) string
	owner       engine.IssuedToken
	native      engine.SandboxID
	box, volume edge.ShortID
}

func newE2BRig(t testing.TB) *e2bRig {
	base, workers := newBranchRig(t)
	r := &e2bRig{rig: base, door: &closedDoor{Worker: workers[0]}, owner: base.issue(`{}`)}
	config, behindDoor := r.e2bConfig(), r.config
	behindDoor.Workers = fleet.Local{workerID: r.door}
	config.Guests = service.New(behindDoor).Guests
	grants := edge.New(config)
	var err error
	r.server, err = e2b.New(config, r.metrics)
	r.check(err)
	r.publish("private", manifestOf("theirs", 1), "theirs").expect(http.StatusCreated)
	volume, _ := r.newVolume("private")
	r.native = r.create(`{"template":"private","volumes":[{"volume":"private","path":"/data"}]}`)
	r.grant, r.box, r.volume = grants.Grant, edge.Shorten(r.native), edge.Shorten(volume)
	return r
}

// ask calls the E2B listener.
func (r *e2bRig) ask(method, target, body string, headers ...string) response {
	ctx, end := context.WithCancel(r.Context())
	defer end()
	return r.answer(ctx, r.server, method, target, strings.NewReader(body), headers...)
}

// answer calls a handler with no connection between, so that only the handler reads the body. Headers are pairs, and may set Host.
func (r *rig) answer(ctx context.Context, handler http.Handler, method, target string, body io.Reader, headers ...string) response {
	request, reply := httptest.NewRequestWithContext(ctx, method, target, body), httptest.NewRecorder()
	request.Header.Set("Content-Type", "application/json")
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	request.Host = cmp.Or(request.Header.Get("Host"), "localhost")
	handler.ServeHTTP(reply, request)
	return response{TB: r, status: reply.Code, header: reply.Header(), body: reply.Body.String()}
}

// opener is the kind of credential that a route takes.
type opener string

const (
	byNothing     opener = "nothing"
	byKey         opener = "an API key"
	byAccessToken opener = "a sandbox's token"
	byVolumeToken opener = "a volume's token"
	byUploadURL   opener = "an upload's URL"
)

// e2bRoute is a pattern of the listener's table, aimed at the rig's own things.
type e2bRoute struct {
	pattern, method, target string
	opener                  opener
}

// routes takes any route that it does not know for one that needs a key.
func (r *e2bRig) routes(build string) (routes []e2bRoute) {
	ids := strings.NewReplacer("/sandboxes/{id}", "/sandboxes/"+string(r.box), "{id}", "private", "{id...}", "private", "{rest...}", "tags",
		"{volume}", string(r.volume), "{build}", build, "{hash}", "abc")
	for _, pattern := range r.server.Patterns() {
		route := e2bRoute{pattern: pattern, method: http.MethodPost, target: ids.Replace(pattern), opener: byKey}
		if method, target, found := strings.Cut(route.target, " "); found {
			route.method, route.target = method, target
		}
		switch first, _, _ := strings.Cut(route.target[1:], "/"); {
		case first == "health" || first == "healthz" || first == "ca.pem":
			route.opener = byNothing
		case first == "process.Process" || first == "filesystem.Filesystem":
			route.opener = byAccessToken
		case first == "files":
			route.opener, route.target = byAccessToken, route.target+"?path=/a"
		case first == "volumecontent":
			route.opener, route.target = byVolumeToken, route.target+"?path=/a"
		case strings.HasPrefix(route.target, "/templates/uploads/"):
			route.opener = byUploadURL
		}
		routes = append(routes, route)
	}
	return routes
}

const connectStreamType = "application/connect+json"

// try sends an empty message, in the form that the route takes.
func (r *e2bRig) try(route e2bRoute, headers ...string) response {
	if slices.Contains([]string{"Start", "Connect", "StreamInput", "WatchDir"}, path.Base(route.target)) {
		return r.ask(route.method, route.target, "\x00\x00\x00\x00\x02{}", slices.Concat([]string{"Content-Type", connectStreamType}, headers)...)
	}
	return r.ask(route.method, route.target, "{}", headers...)
}

// unauthorized knows that a stream of the Connect protocol fails in its last frame.
func (r response) unauthorized() bool {
	return r.status == http.StatusUnauthorized || r.header.Get("Content-Type") == connectStreamType && strings.Contains(r.body, `"code":"unauthenticated"`)
}
