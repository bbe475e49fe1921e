package firecracker

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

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

func TestAnOldFirecrackerOnPathIsPassedOver(t *testing.T) {
	t.Setenv(DirEnv, "")
	for version, want := range map[string]bool{"v1.7.0": false, "v1.17.0": true} {
		t.Setenv("PATH", programsDir(t, "", version, version))
		if _, found, err := Find(t.Context()); found != want || err != nil {
			t.Errorf("%s: found is %v, with %v", version, found, err)
		}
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
