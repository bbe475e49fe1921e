package commandtest

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	"example.com/space/engine"
	"example.com/space/engine/client"
)

// Serve returns the client of an engine that is only the handler.
func Serve(t testing.TB, handler http.Handler) *client.Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	api, err := client.New(client.Config{APIURL: server.URL, DataPlaneURL: server.URL, Token: "test"})
	if err != nil {
		t.Fatal(err)
	}
	return api
}

// Refuse answers with an error that the client does not retry.
func Refuse(w http.ResponseWriter, message string) {
	w.WriteHeader(http.StatusForbidden)
	_ = json.NewEncoder(w).Encode(map[string]engine.Error{"error": {Code: engine.CodeInvalidRequest, Message: message}})
}
