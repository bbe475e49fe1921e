package client

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"example.com/space/engine"
)

func TestBadSettingsNameTheNextStep(t *testing.T) {
	const good = "http://127.0.0.1:1"
	for _, config := range []Config{
		{APIURL: "127.0.0.1:1", DataPlaneURL: good, Token: "t"},
		{APIURL: good, Token: "t"},
		{APIURL: good, DataPlaneURL: good, Token: " \r\n"},
	} {
		if _, err := New(config); err == nil || !strings.Contains(err.Error(), "space env") {
			t.Errorf("%+v gave %v", config, err)
		}
	}
	t.Setenv("SPACE_API_URL", good+"/\r\n")
	t.Setenv("SPACE_DATA_PLANE_URL", good)
	t.Setenv("SPACE_API_TOKEN", "")
	if _, err := FromEnv(); err == nil || !strings.Contains(err.Error(), "lacks SPACE_API_TOKEN:") {
		t.Errorf("got %v", err)
	}
	t.Setenv("SPACE_API_TOKEN", "token\r\n")
	if client := must(FromEnv())(t); client.token != "token" || client.apiURL != good {
		t.Errorf("got %+v", client)
	}
}

func TestLoopbackSkipsTheProxyAndSilenceIsUnreachable(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply(w, engine.Status{Version: r.Header.Get("Authorization")})
	}))
	proxy := func(*http.Request) (*url.URL, error) { return nil, errors.New("the proxy was asked") }
	client := must(New(Config{
		APIURL: server.URL, DataPlaneURL: server.URL, Token: "t", HTTPClient: &http.Client{Transport: &http.Transport{Proxy: proxy}},
	}))(t)
	if status := must(client.Status(t.Context()))(t); status.Version != "Bearer t" {
		t.Errorf("got %+v", status)
	}
	server.Close()
	if _, err := client.Status(t.Context()); !errors.Is(err, ErrUnreachable) {
		t.Errorf("got %v", err)
	}
}

func TestWaitOutlastsARestart(t *testing.T) {
	r := newRig(t)
	var polls atomic.Int32
	r.api.HandleFunc("GET /v1/operations/op_1", func(w http.ResponseWriter, _ *http.Request) {
		switch polls.Add(1) {
		case 1:
			reply(w, engine.Operation{State: engine.OpRunning})
		case 2, 3:
			panic(http.ErrAbortHandler)
		case 4:
			http.Error(w, "<html>", http.StatusBadGateway)
		default:
			reply(w, engine.Operation{State: engine.OpFailed, TerminalErrorCode: new(engine.CodeConflict), TerminalError: new("taken")})
		}
	})
	must(r.client.Wait(r.ctx, engine.OperationRef{OperationID: "op_1", Operation: &engine.Operation{State: engine.OpSucceeded}}))(t)
	if polls.Load() != 0 {
		t.Error("a finished operation was polled")
	}
	if operation, err := r.client.Wait(r.ctx, engine.OperationRef{OperationID: "op_1"}); operation.State != engine.OpFailed || engine.CodeOf(err) != engine.CodeConflict {
		t.Errorf("got %+v, %v", operation, err)
	}
}

func TestOperationOptionsAndFlatErrors(t *testing.T) {
	r := newRig(t)
	r.api.HandleFunc("DELETE /v1/sandboxes/{id}", func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusConflict)
		reply(w, engine.Errorf(engine.CodeIdempotencyConflict, "%s %s %s", r.PathValue("id"), r.URL.RawQuery, r.Header.Get("Idempotency-Key")))
	})
	_, err := r.client.DeleteSandbox(r.ctx, "a/b?c", NoWait(), IdempotencyKey("key"))
	if engine.CodeOf(err) != engine.CodeIdempotencyConflict || err.Error() != "a/b?c wait=0s key" {
		t.Errorf("got %v", err)
	}
}

func TestFindAndListSandboxes(t *testing.T) {
	r := newRig(t)
	r.api.HandleFunc("GET /v1/sandboxes", func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		var page engine.Page[engine.Sandbox]
		for _, id := range []string{"ab1", "ab2"} {
			if strings.HasPrefix(id, query.Get("ref")) {
				page.Data = append(page.Data, engine.Sandbox{ID: engine.SandboxID(id + strings.Join(query["label"], ","))})
			}
		}
		if query.Has("label") && !query.Has("cursor") {
			page.NextCursor = new("next")
		}
		reply(w, page)
	})
	for ref, want := range map[string]engine.Code{"ab1": "", "ab": engine.CodeConflict, "x": engine.CodeNotFound, "": engine.CodeInvalidRequest} {
		if found, err := r.client.FindSandbox(r.ctx, ref); engine.CodeOf(err) != want || (err == nil && found.ID != "ab1") {
			t.Errorf("%q gave %s, %v", ref, found.ID, err)
		}
	}
	if all := must(r.client.Sandboxes(r.ctx, "k=v&w", "j"))(t); len(all) != 4 || all[3].ID != "ab2k=v&w,j" {
		t.Errorf("got %+v", all)
	}
}

func TestPublishTemplateSendsTheManifestFirst(t *testing.T) {
	r := newRig(t)
	r.api.HandleFunc("POST /v1/templates", func(w http.ResponseWriter, r *http.Request) {
		seen := r.URL.Query().Get("name")
		form, err := r.MultipartReader()
		for err == nil {
			part, nextErr := form.NextPart()
			if err = nextErr; err == nil {
				data, _ := io.ReadAll(part)
				seen += fmt.Sprintf(" %s=%q", part.FormName(), data)
			}
		}
		reply(w, engine.Template{Name: seen, Tag: err.Error()})
	})
	got := must(r.client.PublishTemplate(r.ctx, "a:b", []byte("{}\r\n"), bytes.NewReader([]byte{0, 255})))(t)
	if got.Name != `a:b manifest="{}\r\n" rootfs="\x00\xff"` || got.Tag != "EOF" {
		t.Errorf("got %s, then %s", got.Name, got.Tag)
	}
}
