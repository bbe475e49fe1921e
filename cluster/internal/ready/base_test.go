package ready

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"example.com/space/cluster/internal/assets"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

func serve(t *testing.T, handler func(*http.Request) (status int, body any)) *client.Client {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		status, body := handler(r)
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(body)
	}))
	t.Cleanup(server.Close)
	api, err := client.New(client.Config{APIURL: server.URL, DataPlaneURL: server.URL, Token: "token"})
	if err != nil {
		t.Fatal(err)
	}
	return api
}

func TestTheTagMovesOnlyFromTheStockRelease(t *testing.T) {
	dir := t.TempDir()
	manifest, _ := json.Marshal(engine.Manifest{
		FormatVersion: engine.ManifestFormat, Architecture: engine.Architecture,
		Rootfs: engine.Rootfs{Digest: engine.DigestFromSum(make([]byte, 32)), Size: 1, ImageSize: 1},
	})
	_, stock, err := engine.ParseManifest(manifest)
	if err := errors.Join(err, os.WriteFile(filepath.Join(dir, assets.ManifestFile), manifest, 0o600),
		os.WriteFile(filepath.Join(dir, assets.RootfsFile), []byte("x"), 0o600)); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		name               string
		tagged, last, want engine.Digest
		publishes          bool
	}{
		{"no base", "", "", stock, true},
		{"an older stock release", "old", "old", stock, true},
		{"the user's own", "own", "old", "old", false},
		{"the user's own, before any stock release", "own", "", "", false},
		{"published, but interrupted before it was recorded", stock, "old", stock, false},
	} {
		var published atomic.Bool
		api := serve(t, func(r *http.Request) (int, any) {
			switch {
			case r.Method == http.MethodPost:
				published.Store(true)
				return http.StatusCreated, engine.Template{Digest: stock}
			case test.tagged == "":
				return http.StatusNotFound, map[string]*engine.Error{"error": engine.Errorf(engine.CodeNotFound, "no such template")}
			}
			return http.StatusOK, engine.Page[engine.Template]{Data: []engine.Template{{Digest: test.tagged}}}
		})
		if got, _, err := PublishBase(t.Context(), api, dir, test.last); err != nil || got != test.want ||
			published.Load() != test.publishes {
			t.Errorf("%s: got %q, published %v: %v", test.name, got, published.Load(), err)
		}
	}
}

func TestAwaitPool(t *testing.T) {
	failing := engine.Pool{Template: "base", Size: 2, Error: "the VMM died", ErrorCode: engine.CodeCapacityUnavailable}
	broken := failing
	broken.ErrorCode = engine.CodeInternal
	for _, test := range []struct {
		replies []engine.Pool
		fails   string
	}{
		{replies: []engine.Pool{{Template: "base", Size: 2}, {Template: "base:latest", Size: 2, Ready: 1}}},
		{replies: []engine.Pool{{Template: "base"}}},
		{replies: []engine.Pool{{Template: "other", Size: 1}}},
		{replies: []engine.Pool{failing, failing}, fails: "cannot fill: the VMM died"},
		{replies: []engine.Pool{broken, broken}, fails: ErrNoVM.Error() + ": the VMM died"},
		{replies: []engine.Pool{failing, {Template: "base", Size: 2}, failing, {Template: "base", Size: 2, Ready: 1}}},
	} {
		var asked atomic.Int32
		api := serve(t, func(*http.Request) (int, any) {
			n := asked.Add(1)
			return http.StatusOK, engine.Page[engine.Pool]{Data: test.replies[n-1 : n]}
		})
		_, err := awaitPool(t.Context(), api, 0)
		if (err != nil) != (test.fails != "") || err != nil && !strings.Contains(err.Error(), test.fails) ||
			int(asked.Load()) != len(test.replies) {
			t.Errorf("%+v: asked %d times: %v", test, asked.Load(), err)
		}
	}
}
