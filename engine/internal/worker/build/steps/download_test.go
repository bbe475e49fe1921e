package steps

import (
	"context"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"example.com/space/engine/internal/dockerfile"
)

func TestDownloads(t *testing.T) {
	modified := time.Unix(1_000_000, 0)
	mux := http.NewServeMux()
	mux.HandleFunc("/file", func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", modified, strings.NewReader("content"))
	})
	mux.HandleFunc("/large", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 2<<20)) })
	mux.HandleFunc("/short", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "9")
		_, _ = io.WriteString(w, "a")
	})
	server := httptest.NewServer(mux)
	defer server.Close()
	b := testBuild(t, "")
	b.Fetch = func(_ context.Context, url string) (*http.Response, error) { return server.Client().Get(url) }
	get := func(path, checksum string) (download, error) {
		return b.fetch(t.Context(), dockerfile.Download{URL: server.URL + path, Name: "f", Checksum: checksum}, &reporter{emit: b.Emit})
	}

	fetched, err := get("/file", string(digestOf("content")))
	if err != nil {
		t.Fatal(err)
	}
	info, err := fs.Stat(fetched.files, "f")
	if err != nil || fetched.digest != digestOf("content") || info.Size() != 7 || info.Mode() != 0o600 || !info.ModTime().Equal(modified) {
		t.Errorf("got %s and %+v: %v", fetched.digest, info, err)
	}
	for path, says := range map[string]string{"/file": "checksum", "/missing": "404", "/large": "--disk", "/short": "cut off"} {
		if _, err := get(path, string(digestOf("other"))); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s: got %v, want %q", path, err, says)
		}
	}
}
