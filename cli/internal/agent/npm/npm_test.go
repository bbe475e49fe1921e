package npm

import (
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestADownloadMustMatchItsChecksum(t *testing.T) {
	sum := sha512.Sum512([]byte("release"))
	integrity, served := "sha512-"+base64.StdEncoding.EncodeToString(sum[:]), "tampered"
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/@a/b/-/b-1.0.0.tgz" {
			fmt.Fprint(w, served)
		} else {
			fmt.Fprintf(w, `{"versions": {"1.0.0": {"dist": {"integrity": %q}}}}`, integrity)
		}
	}))
	defer registry.Close()
	for _, p := range []Release{{Name: "@a/b", Version: "1.0.0", Integrity: integrity}, {Name: "@a/b", Version: "1.0.0"}} {
		file := filepath.Join(t.TempDir(), "package.tgz")
		served = "tampered"
		err := Download(t.Context(), registry.URL, p, file)
		if left, _ := os.ReadDir(filepath.Dir(file)); err == nil || !strings.Contains(err.Error(), "checksum") || len(left) > 0 {
			t.Errorf("got %v, and the cache has %v", err, left)
		}
		served = "release"
		err = Download(t.Context(), registry.URL, p, file)
		if got, _ := os.ReadFile(file); err != nil || string(got) != served {
			t.Errorf("got %q and %v", got, err)
		}
	}
}
