package debian

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/space/cluster/internal/assets/entry"
)

func needRoot(t *testing.T) {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
}

func TestAFailureShowsItsLastLinesWithoutCredentials(t *testing.T) {
	needRoot(t)
	err := command{shown: "get http://me:secret@mirror.test",
		script: "seq 100; printf http://me:secret@mirror.test/x; exit 3"}.run(t.Context())
	failed, ok := errors.AsType[*CommandError](err)
	if !ok || len(failed.Tail) != tailLines || !strings.HasSuffix(err.Error(), "100\n    http://mirror.test/x") ||
		strings.Contains(err.Error(), "secret") {
		t.Errorf("got %v", err)
	}
}

func TestMountsStayInsideAndCancellingEndsEveryProcess(t *testing.T) {
	needRoot(t)
	dir := t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	// A surviving child would hold the output open, and run would not return.
	err := command{
		script: `mount -t tmpfs tmpfs "$1"; touch "$1/inside"; setsid sleep 3600 & echo Unpacking ready...; wait`,
		args:   []string{dir},
		progress: func(string) {
			if _, err := os.Stat(filepath.Join(dir, "inside")); err == nil {
				t.Error("the mount is visible on the host")
			}
			cancel()
		},
	}.run(ctx)
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestAnUnsignedMirrorIsRefused(t *testing.T) {
	needRoot(t)
	if err := CheckHost(); err != nil {
		t.Skip(err)
	}
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch filepath.Base(r.URL.Path) {
		case "Release", "Release.gpg":
			_, _ = io.WriteString(w, "Suite: stable\nCodename: trixie\nArchitectures: amd64\nComponents: main\n")
		case "InRelease":
			http.NotFound(w, r)
		default:
			t.Errorf("%s was fetched on the word of an unsigned Release file", r.URL)
		}
	}))
	defer mirror.Close()
	t.Setenv(MirrorEnv, mirror.URL)
	t.Setenv("no_proxy", "127.0.0.1")
	_, err := NewBuilder(entry.Store{Dir: t.TempDir()}).NewRoot(t.Context(), entry.Build{}, func(string) {})
	if err == nil || !strings.Contains(strings.ToLower(err.Error()), "signature") {
		t.Errorf("got %v", err)
	}
}

func TestAMissingKeyringIsAnError(t *testing.T) {
	t.Setenv(KeyringEnv, filepath.Join(t.TempDir(), "none.gpg"))
	if err := CheckHost(); err == nil || !strings.Contains(err.Error(), KeyringEnv) {
		t.Errorf("got %v", err)
	}
}
