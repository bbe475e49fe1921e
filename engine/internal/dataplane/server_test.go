package dataplane

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"example.com/space/engine"
	"example.com/space/engine/internal/dataplane/workertest"
	"example.com/space/engine/internal/fleet"
	"example.com/space/engine/internal/sessiontoken"
)

const (
	process    = "proc_019b0000-0000-7000-8000-000000000001"
	eventsPath = "/v1/sessions/" + process + "/events"
	files      = "/v1/sessions/fs_1/files"
)

type rig struct {
	*workertest.Worker
	t      *testing.T
	ctx    context.Context
	server *Server
	url    string
}

func newRig(t *testing.T, settings ...func(*Server)) *rig {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	worker := workertest.New()
	server := New(Config{Tokens: sessiontoken.NewSigner([]byte("key")), Route: worker.Route})
	server.attachTimeout = time.Minute
	for _, set := range settings {
		set(server)
	}
	listener := httptest.NewServer(server)
	t.Cleanup(listener.Close)
	return &rig{Worker: worker, t: t, ctx: ctx, server: server, url: listener.URL}
}

func grantFor(session engine.SessionID, life time.Duration) sessiontoken.Grant {
	return sessiontoken.Grant{Session: session, Sandbox: engine.NewSandboxID(), Owner: true, ExpiresAt: time.Now().Add(life)}
}

func (r *rig) token(session engine.SessionID) string {
	return r.server.tokens.Sign(grantFor(session, time.Hour))
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

type answer struct {
	status int
	header http.Header
	body   io.Reader
}

func (r *rig) request(method, path, token, lastEventID string) answer {
	r.t.Helper()
	request, err := http.NewRequestWithContext(r.ctx, method, r.url+path, nil)
	r.check(err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	request.Header.Set("Last-Event-ID", lastEventID)
	reply, err := http.DefaultClient.Do(request)
	r.check(err)
	r.t.Cleanup(func() { _ = reply.Body.Close() })
	return answer{reply.StatusCode, reply.Header, reply.Body}
}

func TestTheEventStreamByteForByte(t *testing.T) {
	r := newRig(t, func(s *Server) { s.keepAlive = time.Hour })
	r.Do(func(s *workertest.State) {
		for _, stream := range []engine.EventType{engine.EventStdout, engine.EventStdout, engine.EventStdout, engine.EventStderr} {
			s.Print(stream, []byte("hi"))
		}
		s.Dropped = 2
		s.End(0)
	})
	reply := r.request(http.MethodGet, eventsPath, r.token(process), "1")
	got, err := io.ReadAll(reply.body)
	r.check(err)
	want := `event: attached
data: {"type":"attached","session_id":"` + process + `","route_generation":3,"current_node_id":"node"}

event: process_started
data: {"type":"process_started","process_id":"` + process + `","pid":42}

event: resync_required
id: 2
data: {"type":"resync_required","seq":2,"reason":"cursor_out_of_window"}

event: stdout
id: 3
data: {"type":"stdout","seq":3,"data_base64":"aGk="}

event: stderr
id: 4
data: {"type":"stderr","seq":4,"data_base64":"aGk="}

event: process_exited
data: {"type":"process_exited","process_id":"` + process + `","exit_code":0,"status":"exited"}

event: closed
data: {"type":"closed","reason":"backend_closed"}

`
	if string(got) != want || reply.header.Get("Content-Type") != "text/event-stream" {
		t.Errorf("got %v\n%s", reply.header, got)
	}
}

func TestAQuietStreamCarriesComments(t *testing.T) {
	r := newRig(t, func(s *Server) { s.keepAlive = time.Millisecond })
	lines := bufio.NewScanner(r.request(http.MethodGet, eventsPath, r.token(process), "").body)
	for comments := 0; comments < 3; {
		if !lines.Scan() {
			t.Fatalf("the stream ended after %d comments: %v", comments, lines.Err())
		}
		if strings.HasPrefix(lines.Text(), ":") {
			comments++
		}
	}
}

func TestALeadComesFirstEvenIfTheWorkerIsAway(t *testing.T) {
	r := newRig(t)
	r.Do(func(s *workertest.State) { s.Away = engine.Errorf(engine.CodeServiceUnavailable, "away") })
	recorder := httptest.NewRecorder()
	request := httptest.NewRequest(http.MethodPost, "/", nil)
	r.server.ServeCommand(recorder, request, grantFor(process, time.Hour), &engine.Command{SessionID: process}, fleet.Route{})
	body := recorder.Body.String()
	if recorder.Code != http.StatusCreated || !strings.HasPrefix(body, "event: command\n"+`data: {"type":"command","command":{"session_id":"`+process) ||
		!strings.Contains(body, `{"type":"error","code":"service_unavailable","message":"away","retryable":true}`) {
		t.Errorf("got %d\n%s", recorder.Code, body)
	}
}

func TestBadRequestsGetNestedErrorsAndStartNothing(t *testing.T) {
	r := newRig(t)
	good, forFiles := r.token(process), r.token("fs_1")
	for name, test := range map[string]struct {
		method, path, token, lastEventID string
		status                           int
	}{
		"no token":               {"GET", eventsPath, "", "", 401},
		"management token":       {"GET", eventsPath, "admin", "", 401},
		"another session's":      {"GET", eventsPath, r.token(engine.SessionID(engine.NewProcessID())), "", 401},
		"expired":                {"GET", eventsPath, r.server.tokens.Sign(grantFor(process, -time.Minute)), "", 401},
		"token in the query":     {"GET", eventsPath + "?token=" + good, good, "", 401},
		"under another name":     {"GET", eventsPath + "?t=" + good, good, "", 401},
		"in a socket's query":    {"GET", "/v1/sessions/" + process + "/attach?access_token=x", "", "", 401},
		"socket without upgrade": {"GET", "/v1/sessions/" + process + "/attach", good, "", 400},
		"malformed id":           {"GET", "/v1/sessions/nope/events", good, "", 400},
		"bad Last-Event-ID":      {"GET", eventsPath, good, "-1", 400},
		"bad follow":             {"GET", eventsPath + "?follow=maybe", good, "", 400},
		"wrong method":           {"POST", eventsPath, good, "", 405},
		"management route":       {"GET", "/v1/sandboxes", good, "", 404},
		"files by a process":     {"GET", "/v1/sessions/" + process + "/files?path=a", good, "", 400},
		"events by files":        {"GET", "/v1/sessions/fs_1/events", forFiles, "", 400},
		"files without token":    {"GET", files + "?path=a", "", "", 401},
		"no path":                {"DELETE", files, forFiles, "", 400},
		"path not in UTF-8":      {"DELETE", files + "?path=%ff", forFiles, "", 400},
		"malformed query":        {"PUT", files + "?path=a&user=%zz", forFiles, "", 400},
		"bad mode":               {"PUT", files + "?path=a&mode=10000", forFiles, "", 400},
		"bad limit":              {"GET", files + "/list?path=a&limit=1001", forFiles, "", 400},
		"bad cursor":             {"GET", files + "/list?path=a&cursor=!", forFiles, "", 400},
		"move to nowhere":        {"POST", files + "/move?path=a", forFiles, "", 400},
	} {
		reply := r.request(test.method, test.path, test.token, test.lastEventID)
		var body map[string]map[string]json.RawMessage
		r.check(json.NewDecoder(reply.body).Decode(&body))
		fields := 3
		if name == "management route" { // It has a reason, and so details.
			fields++
		}
		if reply.status != test.status || len(body["error"]) != fields || reply.header.Get(requestIDHeader) == "" || reply.header.Get("Retry-After") != "" {
			t.Errorf("%s: got %d, %s, %v", name, reply.status, body, reply.header)
		}
	}
	if reply := r.request(http.MethodHead, eventsPath, good, ""); reply.status != http.StatusMethodNotAllowed {
		t.Errorf("HEAD got %d", reply.status)
	}
	r.Do(func(s *workertest.State) {
		if len(s.Attaches)+len(s.FileCalls) > 0 {
			t.Errorf("the worker saw %+v and %+v", s.Attaches, s.FileCalls)
		}
	})
	if reply := r.request(http.MethodGet, "/healthz", "", ""); reply.status != http.StatusOK {
		t.Errorf("/healthz got %d", reply.status)
	}
}

func TestDownloadsAreInert(t *testing.T) {
	r := newRig(t)
	r.Do(func(s *workertest.State) { s.Files["page.html"] = []byte("<html>") })
	header := r.request(http.MethodGet, files+"?path=page.html", r.token("fs_1"), "").header
	got := fmt.Sprint(header["Content-Type"], header["Content-Disposition"], header["X-Content-Type-Options"])
	if got != "[application/octet-stream] [attachment] [nosniff]" {
		t.Errorf("got %s", got)
	}
}

func TestDescribeCoversEveryRoute(t *testing.T) {
	document := huma.DefaultConfig("space", "1").OpenAPI
	Describe(document)
	text, err := json.Marshal(document)
	if err != nil {
		t.Fatal(err)
	}
	for _, e := range endpoints() {
		if !strings.Contains(string(text), `"operationId":"`+e.id+`"`) {
			t.Errorf("%s is missing", e.id)
		}
	}
	events := document.Paths["/v1/sessions/{session_id}/events"].Get
	if events.OperationID != "streamSessionEvents" || document.Components.Schemas.Map()["Event"].Properties["data_base64"] == nil {
		t.Errorf("got %s", text)
	}
}
