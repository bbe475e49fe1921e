package mocknet

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	h "example.com/space/e2e/internal/harness"
)

// ServeGit serves /repo, whose file README holds the greeting, to those whose Basic password is the given one.
func (s *Site) ServeGit(t *testing.T, password string) {
	t.Helper()
	git, err := exec.LookPath("git")
	if err != nil {
		t.Skip("needs git on the host")
	}
	root := t.TempDir()
	repo := filepath.Join(root, "repo")
	h.Run(t, git, "init", "--quiet", repo).OK()
	h.Check(t, os.WriteFile(filepath.Join(repo, "README"), []byte(s.Greeting()), 0o644))
	h.Run(t, git, "-C", repo, "add", "README").OK()
	h.Run(t, git, "-C", repo, "-c", "user.name=Mock", "-c", "user.email=mock@example.test", "commit", "--no-gpg-sign", "--message=Greet").OK()
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1"}}
	s.HandleFunc("/repo/", func(w http.ResponseWriter, r *http.Request) {
		if _, given, _ := r.BasicAuth(); given != password {
			w.Header().Set("WWW-Authenticate", `Basic realm="mock"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	})
}

// ServeWheel serves a Python index at /simple, with the package "greeting", whose one file holds the greeting.
func (s *Site) ServeWheel(t *testing.T) {
	t.Helper()
	const path = "/greeting-1.0-py3-none-any.whl"
	var wheel bytes.Buffer
	archive := zip.NewWriter(&wheel)
	for name, text := range map[string]string{
		"greeting.txt":                    s.Greeting(),
		"greeting-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n",
		"greeting-1.0.dist-info/WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		"greeting-1.0.dist-info/RECORD":   "",
	} {
		file, err := archive.Create(name)
		h.Check(t, err)
		_, err = io.WriteString(file, text)
		h.Check(t, err)
	}
	h.Check(t, archive.Close())
	s.Serve(path, "application/zip", wheel.String())
	s.Serve("/simple/greeting/", "text/html", fmt.Sprintf(`<!DOCTYPE html><a href="%s">%s</a>`, path, path[1:]))
}

// Serve answers a path with a fixed body.
func (s *Site) Serve(path, contentType, body string) {
	s.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		fmt.Fprint(w, body)
	})
}
