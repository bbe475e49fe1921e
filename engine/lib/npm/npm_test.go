package npm

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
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
	t.Setenv("PATH", "")
	t.Setenv("npm_config_registry", registry.URL)
	for _, p := range []Release{{Name: "@a/b", Version: "1.0.0", Integrity: integrity}, {Name: "@a/b", Version: "1.0.0"}} {
		file := filepath.Join(t.TempDir(), "package.tgz")
		served = "tampered"
		err := Download(t.Context(), p, file)
		if left, _ := os.ReadDir(filepath.Dir(file)); err == nil || !strings.Contains(err.Error(), "checksum") || len(left) > 0 {
			t.Errorf("got %v, and the cache has %v", err, left)
		}
		served = "release"
		err = Download(t.Context(), p, file)
		if got, _ := os.ReadFile(file); err != nil || string(got) != served {
			t.Errorf("got %q and %v", got, err)
		}
	}
}

func TestNpmsOwnLoginIsUsed(t *testing.T) {
	if _, err := exec.LookPath("npm"); err != nil {
		t.Skip("needs npm")
	}
	var tarball bytes.Buffer
	packer := gzip.NewWriter(&tarball)
	archive := tar.NewWriter(packer)
	err := archive.AddFS(fstest.MapFS{"package/package.json": {Data: []byte(`{"name": "b", "version": "1.0.0"}`), Mode: 0o644}})
	if err := errors.Join(err, archive.Close(), packer.Close()); err != nil {
		t.Fatal(err)
	}
	sum := sha512.Sum512(tarball.Bytes())
	integrity := "sha512-" + base64.StdEncoding.EncodeToString(sum[:])
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != "Bearer made-up":
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/b.tgz":
			_, _ = w.Write(tarball.Bytes())
		default:
			fmt.Fprintf(w, `{"name": "b", "versions": {"1.0.0": {"name": "b", "version": "1.0.0", "dist": {"integrity": %q, "tarball": "http://%s/b.tgz"}}}}`,
				integrity, r.Host)
		}
	}))
	defer registry.Close()
	settings, file := filepath.Join(t.TempDir(), "npmrc"), filepath.Join(t.TempDir(), "package.tgz")
	if err := os.WriteFile(settings, fmt.Appendf(nil, "//%s/:_authToken=made-up\n", registry.Listener.Addr()), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, value := range map[string]string{"userconfig": settings, "registry": registry.URL, "noproxy": "127.0.0.1"} {
		t.Setenv("npm_config_"+name, value)
		t.Setenv(strings.ToUpper("npm_config_"+name), value)
	}
	err = Download(t.Context(), Release{Name: "b", Version: "1.0.0", Integrity: "sha512-other"}, file)
	if left, _ := os.ReadDir(filepath.Dir(file)); err == nil || !strings.Contains(err.Error(), "checksum") || len(left) > 0 {
		t.Errorf("got %v, and the cache has %v", err, left)
	}
	err = Download(t.Context(), Release{Name: "b", Version: "1.0.0", Integrity: integrity}, file)
	if got, _ := os.ReadFile(file); err != nil || !bytes.Equal(got, tarball.Bytes()) {
		t.Errorf("got %q and %v", got, err)
	}
}

func TestAHostWithNoRegistryIsToldWhatToSet(t *testing.T) {
	for _, name := range []string{"PATH", "npm_config_registry", "NPM_CONFIG_REGISTRY"} {
		t.Setenv(name, "")
	}
	err := Download(t.Context(), Release{Name: "b", Version: "1.0.0"}, filepath.Join(t.TempDir(), "package.tgz"))
	if err == nil || !strings.Contains(err.Error(), "install npm, or set npm_config_registry") {
		t.Errorf("got %v", err)
	}
}
