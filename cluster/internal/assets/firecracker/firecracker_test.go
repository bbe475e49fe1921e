package firecracker

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"
	"unsafe"

	"golang.org/x/sys/unix"

	"example.com/space/cluster/internal/assets/entry"
)

func programsDir(t *testing.T, suffix, firecracker, jailer string) string {
	t.Helper()
	dir := t.TempDir()
	for name, line := range map[string]string{"firecracker": "Firecracker " + firecracker, "jailer": "Jailer " + jailer} {
		if err := os.WriteFile(filepath.Join(dir, name+suffix), []byte("#!/bin/sh\necho "+line), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestTheNamedFolderMustBeRight(t *testing.T) {
	for dir, cause := range map[string]string{
		programsDir(t, "", "v1.16.1", "v1.16.1"):                "",
		programsDir(t, "", "v2.0.0-dev", "v2.0.0-dev"):          "",
		programsDir(t, "-v1.16.2-x86_64", "v1.16.2", "v1.16.2"): "",
		programsDir(t, "", "v1.16.0", "v1.16.0"):                "too old",
		programsDir(t, "", "v1.9.9", "v1.9.9"):                  "too old",
		programsDir(t, "", "v1.16.2", "v1.16.1"):                "its jailer is 1.16.1",
		programsDir(t, "", "unknown", "unknown"):                "printed no version",
		t.TempDir():                                             "no such file",
	} {
		t.Setenv(DirEnv, dir)
		_, found, err := Find(t.Context())
		if found != (cause == "") || !strings.Contains(fmt.Sprint(err), cause) {
			t.Errorf("found is %v, with %v; want %q", found, err, cause)
		}
	}
}

// TestMain stands in for Firecracker and its jailer, if this program is run by their names.
func TestMain(m *testing.M) {
	switch name := filepath.Base(os.Args[0]); {
	case name != "firecracker" && name != "jailer":
		m.Run()
	case os.Args[1] == "--version":
		fmt.Println(strings.ToUpper(name[:1])+name[1:], os.Getenv("VERSION"))
	default:
		if runtime.LockOSThread(); os.Getenv("FILTER") != "" {
			allow := unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW}}
			_ = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) // without the filter, the test fails
			_, _, _ = unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&allow)))
		}
		listener, _ := net.Listen("unix", os.Args[2])
		panic(http.Serve(listener, nil))
	}
}

func TestAFirecrackerOnPathMustBeRecentAndHaveAFilter(t *testing.T) {
	self, err := os.Executable()
	dir := t.TempDir()
	if err := errors.Join(err, os.Symlink(self, dir+"/firecracker"), os.Symlink(self, dir+"/jailer")); err != nil {
		t.Fatal(err)
	}
	t.Setenv("FILTER", "yes")
	if !installsFilter(t.Context(), dir+"/firecracker") {
		t.Error("a filter was not noticed")
	}
	static := canBeConfined(t.Context(), dir+"/firecracker") // the race detector links dynamically
	t.Setenv(DirEnv, "")
	for _, test := range []struct {
		path, version, filter string
		want                  bool
	}{
		{dir, "v1.17.0", "yes", static}, {dir, "v1.7.0", "yes", false}, {dir, "v1.17.0", "", false},
		{programsDir(t, "", "v1.17.0", "v1.17.0"), "a script", "yes", false},
	} {
		t.Setenv("PATH", test.path)
		t.Setenv("VERSION", test.version)
		t.Setenv("FILTER", test.filter)
		if _, found, err := Find(t.Context()); found != test.want || err != nil {
			t.Errorf("%+v: found is %v, with %v", test, found, err)
		}
	}
	if canBeConfined(t.Context(), "/bin/sh") {
		t.Error("a dynamically linked program would run in the jail")
	}
}

// serveRelease serves an archive whose files each hold their own name.
func serveRelease(t *testing.T, names ...string) Release {
	t.Helper()
	files := fstest.MapFS{}
	for _, name := range names {
		files["release-v1.16.2-x86_64/"+name] = &fstest.MapFile{Data: []byte(name)}
	}
	var archive bytes.Buffer
	zip := gzip.NewWriter(&archive)
	writer := tar.NewWriter(zip)
	if writer.AddFS(files) != nil || writer.Close() != nil || zip.Close() != nil {
		t.Fatal("cannot write the archive")
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/release.tgz", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(archive.Bytes()) })
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return Release{Version: Version{1, 16, 2}, URL: server.URL + "/release.tgz", SHA256: fmt.Sprintf("%x", sha256.Sum256(archive.Bytes()))}
}

func TestDownloadTakesTheTwoPrograms(t *testing.T) {
	release := serveRelease(t, "LICENSE", "firecracker-v1.16.2-x86_64", "firecracker-v1.16.2-x86_64.debug", "jailer-v1.16.2-x86_64")
	dir := t.TempDir()
	if err := release.Download(t.Context(), entry.Build{Out: dir}, func(string) {}); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"firecracker": "firecracker-v1.16.2-x86_64", "jailer": "jailer-v1.16.2-x86_64",
		"version": "1.16.2\n"} {
		if got, err := os.ReadFile(filepath.Join(dir, name)); string(got) != want {
			t.Errorf("%s holds %q (%v)", name, got, err)
		}
	}
}

func TestABadDownloadWritesNothing(t *testing.T) {
	tampered := serveRelease(t, "firecracker-v1.16.2-x86_64", "jailer-v1.16.2-x86_64")
	gone := tampered
	tampered.SHA256 = Pinned().SHA256
	gone.URL += ".gone"
	for cause, release := range map[string]Release{"not the pinned": tampered, "404": gone, "lacks": serveRelease(t, "LICENSE")} {
		dir := t.TempDir()
		err := release.Download(t.Context(), entry.Build{Out: dir}, func(string) {})
		if files, _ := os.ReadDir(dir); err == nil || !strings.Contains(err.Error(), cause) || len(files) != 0 {
			t.Errorf("got %v and %v, want %q", err, files, cause)
		}
	}
}
