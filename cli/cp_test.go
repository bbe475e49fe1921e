package cli

import (
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/space/cli/internal/archive"
	"example.com/space/engine"
	"example.com/space/engine/lib/tarfs"
)

// serveFiles makes root the sandbox's working directory.
func (m *mockEngine) serveFiles(root string) {
	m.Handle("POST "+sandboxURL+"/file-sessions", reply(engine.FileSession{URL: "/files"}))
	m.HandleFunc("GET /files/stat", func(w http.ResponseWriter, r *http.Request) {
		name, stat := root+"/"+r.FormValue("path"), os.Lstat
		if r.FormValue("follow") == "true" {
			stat = os.Stat
		}
		info, err := stat(name)
		if err != nil {
			w.WriteHeader(http.StatusNotFound)
			reply(engine.Errorf(engine.CodeNotFound, "no such file"))(w, r)
			return
		}
		target, _ := os.Readlink(name)
		types := map[fs.FileMode]engine.FileType{0: engine.FileRegular, fs.ModeDir: engine.FileDirectory, fs.ModeSymlink: engine.FileSymlink}
		reply(engine.FileInfo{Type: types[info.Mode().Type()], LinkTarget: target})(w, r)
	})
	m.HandleFunc("GET /files/archive", func(w http.ResponseWriter, r *http.Request) {
		packer := tarfs.NewPacker(w, tarfs.PackOptions{Keep: tarfs.KeepForCopy})
		_, _ = packer.AddTree(root+"/"+r.FormValue("path"), archive.RootName(r.FormValue("path"))), packer.Close()
	})
	m.HandleFunc("PUT /files/archive", func(w http.ResponseWriter, r *http.Request) {
		_ = archive.Unpack(r.Body, archive.Target{Folder: root + "/" + r.URL.Query().Get("path"), From: ".", To: "."}, nil)
		reply(struct{}{})(w, r)
	})
}

func TestCpPlacesAsDockerDoesInBothDirections(t *testing.T) {
	for _, c := range []struct{ flags, source, dest, want string }{
		{"", "src/f", "dir", "dir/f"},
		{"", "src/f", "dir/new", "dir/new"},
		{"", "src/f", "old", "old"},
		{"", "src", "dir", "dir/src/f"},
		{"", "src/", "new", "new/f"},
		{"", "src/.", "dir", "dir/f"},
		{"", "src/.", "new/", "new/f"},
		{"", "link/", "dir", "dir/link/f"},
		{"-L", "link", "dir", "dir/link/f"},
		{"", "src/f", "new/", ""},
		{"", "src/f", "no/parent", ""},
		{"", "src", "old", ""},
		{"", "missing", "dir", ""},
	} {
		for _, upload := range []bool{true, false} {
			from, to := t.TempDir(), t.TempDir()
			check(t, os.Mkdir(from+"/src", 0o755), os.WriteFile(from+"/src/f", []byte("data"), 0o640), os.Symlink("src", from+"/link"),
				os.Mkdir(to+"/dir", 0o755), os.WriteFile(to+"/old", nil, 0o644))
			m := newMockEngine(t, nil)
			args, here, there := []string{"dev:" + c.source, c.dest}, to, from
			if upload {
				args, here, there = []string{c.source, "dev:" + c.dest}, from, to
			}
			m.serveFiles(there)
			cmd := m.space(append(strings.Fields("cp "+c.flags), args...)...)
			cmd.Dir = here
			got := resultOf(cmd)
			data, _ := os.ReadFile(filepath.Join(to, c.want))
			if c.want == "" && got.code != 1 || c.want != "" && (got.code != 0 || string(data) != "data") {
				t.Errorf("%v: got %+v, and %q in %q", args, got, data, c.want)
			}
		}
	}
}

// The mock sends no reports, as the agent of the first release does.
func TestCpSaysWhatAnOlderAgentDoesNotKeep(t *testing.T) {
	guest, here := t.TempDir(), t.TempDir()
	m := newMockEngine(t, nil)
	m.serveFiles(guest)
	check(t, os.WriteFile(guest+"/f", nil, 0o644))
	for _, line := range []string{"cp dev:f " + here, "cp " + here + "/f dev:g"} {
		if got := m.run(line); got.code != 0 || !strings.Contains(got.stderr, "extended attributes") || !strings.Contains(got.stderr, "space restart") {
			t.Errorf("%s: got %+v", line, got)
		}
	}
}

func TestCpDoesNotFollowALinkThatAnEarlierCopyLeft(t *testing.T) {
	guest, here, private := t.TempDir(), t.TempDir(), t.TempDir()
	m := newMockEngine(t, nil)
	m.serveFiles(guest)
	check(t, os.Symlink(private, guest+"/link"), os.WriteFile(guest+"/f", nil, 0o644))
	first, second := m.run("cp dev:link "+here+"/out"), m.run("cp dev:f "+here+"/out")
	if written, _ := os.ReadDir(private); first.code != 0 || second.code != 1 || len(written) > 0 {
		t.Errorf("got %+v, then %+v, writing %v", first, second, written)
	}
}
