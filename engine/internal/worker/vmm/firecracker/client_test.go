package firecracker

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"example.com/space/engine/internal/worker/vmm"
)

// These tests cover replies that a healthy Firecracker never gives. Package vmmtest runs the real one.

func serve(t *testing.T, handler http.HandlerFunc) client {
	t.Helper()
	socket := filepath.Join(t.TempDir(), apiSocket)
	server := &httptest.Server{Config: &http.Server{Handler: handler}}
	err := vmm.WithShortPath(socket, func(short string) error {
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: short, Net: "unix"})
		if err == nil {
			listener.SetUnlinkOnClose(false)
			server.Listener = listener
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	server.Start()
	t.Cleanup(server.Close)
	return newClient(socket, featuresOf(""))
}

func TestARefusalIsQuotedBoundedAndEndsTheCalls(t *testing.T) {
	for name, test := range map[string]struct {
		status     int
		body, want string
	}{
		"escape sequence": {400, `{"fault_message":"bad\u001b[2J"}`, `"bad\x1b[2J"`},
		"not JSON":        {500, "<html>", `"500 Internal Server Error"`},
		"huge":            {400, `{"fault_message":"` + strings.Repeat("x", 1<<20) + `"}`, `"400 Bad Request"`},
		"redirect":        {307, "", `"307 Temporary Redirect"`},
	} {
		t.Run(name, func(t *testing.T) {
			var calls atomic.Int32
			api := serve(t, func(w http.ResponseWriter, _ *http.Request) {
				calls.Add(1)
				w.Header().Set("Location", "/elsewhere")
				w.WriteHeader(test.status)
				_, _ = w.Write([]byte(test.body))
			})
			err := api.send(t.Context(), stateChange{State: paused}, stateChange{State: resumed})
			if want := "PATCH /vm was refused by Firecracker: " + test.want; err == nil || err.Error() != want || calls.Load() != 1 {
				t.Errorf("got %.200v after %d calls, want %s after one", err, calls.Load(), want)
			}
		})
	}
}

func TestASilentVMMIsLeftWhenTheContextEnds(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	api := serve(t, func(http.ResponseWriter, *http.Request) {
		cancel()
		<-t.Context().Done()
	})
	if err := api.send(ctx, stateChange{State: paused}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the context's error", err)
	}
}
