package workspace

import (
	"archive/tar"
	"context"
	"encoding/json"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/space/engine"
	"example.com/space/engine/client"
)

// faultyPacker lists its files truly, and answers for their contents with an archive of its own.
type faultyPacker struct {
	side
	guest guestSide
}

func (p faultyPacker) gather(ctx context.Context, paths []string, found func(string, fs.FileMode, io.Reader) error) error {
	return p.guest.gather(ctx, paths, found)
}

func guestSending(t *testing.T, entries []tar.Header) guestSide {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/file-sessions") {
			_ = json.NewEncoder(w).Encode(engine.FileSession{URL: "/files"})
			return
		}
		archive := tar.NewWriter(w)
		defer archive.Close()
		for _, entry := range entries {
			if err := archive.WriteHeader(&entry); err != nil {
				t.Error(err)
			}
		}
	}))
	t.Cleanup(server.Close)
	api, err := client.New(client.Config{APIURL: server.URL, DataPlaneURL: server.URL, Token: "test"})
	check(t, err)
	return guestSide{files: api.Files(engine.NewSandboxID()), root: "/work"}
}

func TestApplyTakesFromAnArchiveOnlyWhatItAskedFor(t *testing.T) {
	outside := filepath.Join(t.TempDir(), "outside")
	honest := tar.Header{Name: "new", Mode: 0o6755}
	for name, entries := range map[string][]tar.Header{
		"setuid":            {honest},
		"dots":              {honest, {Name: "../outside"}},
		"absolute":          {honest, {Name: outside}},
		"git's own":         {honest, {Name: ".git/config"}},
		"another file":      {honest, {Name: "kept"}},
		"through a symlink": {{Name: "new", Typeflag: tar.TypeSymlink, Linkname: filepath.Dir(outside)}, {Name: "new/outside"}},
		"a hard link":       {{Name: "new", Typeflag: tar.TypeLink, Linkname: "kept"}},
		"a device":          {{Name: "new", Typeflag: tar.TypeChar}},
		"cut short":         {{Name: "new", Size: 100}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, nil)
			put(t, r.here, contents{"kept": "mine"})
			put(t, r.there, contents{"new": "theirs"})
			r.sandbox.side = faultyPacker{r.sandbox.side, guestSending(t, entries)}
			review, err := r.Review(t.Context())
			if err == nil {
				err = r.apply(review)
			}
			if (err == nil) != (name == "setuid") {
				t.Errorf("got %v", err)
			}
			after := contentsOf(t, r.here)
			if info, err := os.Lstat(filepath.Join(r.here, "new")); err == nil && info.Mode()&^0o755 == 0 {
				delete(after, "new")
			}
			if !maps.Equal(after, contents{"kept": "mine"}) {
				t.Errorf("the folder has %q", after)
			}
			for _, path := range []string{outside, filepath.Join(r.top, "outside")} {
				if _, err := os.Lstat(path); err == nil {
					t.Errorf("%s was written", path)
				}
			}
		})
	}
}
