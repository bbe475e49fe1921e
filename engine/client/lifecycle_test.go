package client

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"example.com/space/engine"
)

func TestForkWaitsForEveryChildPastAFailure(t *testing.T) {
	routes := http.NewServeMux()
	routes.HandleFunc("POST /v1/sandboxes/parent:fork", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, engine.Forked{Children: []engine.OperationRef{{OperationID: "failed", SandboxID: "a"}, {OperationID: "succeeded", SandboxID: "b"}}})
	})
	routes.HandleFunc("GET /v1/operations/{state}", func(w http.ResponseWriter, r *http.Request) {
		reply(w, engine.Operation{State: engine.OperationState(r.PathValue("state"))})
	})
	server := httptest.NewServer(routes)
	defer server.Close()
	client := must(New(Config{APIURL: server.URL, DataPlaneURL: server.URL, Token: "t"}))(t)

	forked, err := client.ForkSandbox(t.Context(), "parent", engine.Fork{Count: 2})
	if err == nil || !strings.Contains(err.Error(), "child a:") || forked.Children[1].Operation.State != engine.OpSucceeded {
		t.Errorf("got %+v, %v", forked, err)
	}
	if forked := must(client.ForkSandbox(t.Context(), "parent", engine.Fork{Count: 2}, NoWait()))(t); forked.Children[0].Operation != nil {
		t.Errorf("NoWait waited: %+v", forked)
	}
}
