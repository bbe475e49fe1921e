package client

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"example.com/space/engine"
)

func TestAnOperationWhoseAnswerIsLostIsRepeatedUnderItsKey(t *testing.T) {
	r, keys := newRig(t), make(chan string, 8)
	r.api.HandleFunc("POST /v1/sandboxes", func(w http.ResponseWriter, request *http.Request) {
		if keys <- request.Header.Get("Idempotency-Key"); len(keys) < 3 {
			panic(http.ErrAbortHandler)
		}
		reply(w, engine.OperationRef{SandboxID: r.sandbox})
	})
	for range 2 {
		if ref := must(r.client.CreateSandbox(r.ctx, engine.CreateSandbox{}))(t); ref.SandboxID != r.sandbox {
			t.Fatalf("got %+v", ref)
		}
	}
	if first := <-keys; first == "" || <-keys != first || <-keys != first || <-keys == first {
		t.Error("the tries of one create must share a key, and the next create must have another")
	}
}

func TestAnOperationDoesNotWaitForAnEngineThatItNeverReached(t *testing.T) {
	gone := httptest.NewServer(nil)
	gone.Close()
	_, err := must(New(Config{APIURL: gone.URL, DataPlaneURL: gone.URL, Token: "admin"}))(t).CreateSandbox(t.Context(), engine.CreateSandbox{})
	if !errors.Is(err, ErrUnreachable) || strings.Contains(err.Error(), "accepted") {
		t.Errorf("got %v", err)
	}
}
