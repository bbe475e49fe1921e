package debian

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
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

func TestProgressComesFromDebootstrapAndApt(t *testing.T) {
	var got []string
	out := &output{progress: func(detail string) { got = append(got, detail) }}
	for _, piece := range []string{
		"I: Retrieving InRelease \nI: Retrieving libc6 2.41\nI: Unpacking the base system...\nI: Unpa", "cking libstdc++6:amd64...\n",
		"Get:3 http://mirror.test trixie/main amd64 git amd64 1:2 [8 kB]\r\nSetting up python3.13 (3.13.5) ...\n",
	} {
		_, _ = io.WriteString(out, piece)
	}
	if want := []string{"downloading libc6", "unpacking libstdc++6", "downloading git",
		"configuring python3.13"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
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
