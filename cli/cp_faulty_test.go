package cli

import (
	"archive/tar"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode"

	"example.com/space/engine"
)

func TestCpIsNotLedAstrayByAnArchive(t *testing.T) {
	const escapes = "\x1b]0;title\a\x1b[2J\u009b\u202e\r"
	top := t.TempDir()
	here, private := top+"/here", top+"/private"
	check(t, os.Mkdir(here, 0o755), os.WriteFile(private, []byte("mine"), 0o600))
	link := func(kind byte, name, to string) tar.Header {
		return tar.Header{Typeflag: kind, Name: name, Linkname: to}
	}
	for name, c := range map[string]struct {
		entries []tar.Header
		code    int
		told    string
	}{
		"dots":               {[]tar.Header{{Name: "out/../../private"}}, 1, "outside"},
		"absolute":           {[]tar.Header{{Name: private}}, 1, "outside"},
		"a sibling":          {[]tar.Header{{Name: ".bashrc"}}, 1, "outside"},
		"through a symlink":  {[]tar.Header{link(tar.TypeSymlink, "out/up", top), {Name: "out/up/private"}}, 1, "a link"},
		"onto a symlink":     {[]tar.Header{link(tar.TypeSymlink, "out/f", private), {Name: "out/f"}}, 0, ""},
		"a hard link":        {[]tar.Header{link(tar.TypeLink, "out/f", private)}, 1, "hard link"},
		"to a symlink":       {[]tar.Header{link(tar.TypeSymlink, "out/f", private), link(tar.TypeLink, "out/g", "out/f")}, 1, "hard link"},
		"devices":            {[]tar.Header{{Name: "out/c", Typeflag: tar.TypeChar}, {Name: "out/b", Typeflag: tar.TypeBlock}}, 0, "left out"},
		"setuid":             {[]tar.Header{{Name: "out/d/", Mode: 0o7777}, {Name: "out/d/f", Mode: 0o6755}}, 0, "setuid"},
		"escapes, left out":  {[]tar.Header{{Name: "out/" + escapes, Typeflag: tar.TypeChar}}, 0, "title"},
		"escapes, in a path": {[]tar.Header{{Name: "out/" + escapes}, {Name: "out/" + escapes + "/f"}}, 1, "title"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMockEngine(t, nil)
			m.Handle("POST "+sandboxURL+"/file-sessions", reply(engine.FileSession{URL: "/files"}))
			m.Handle("GET /files/stat", reply(engine.FileInfo{Type: engine.FileDirectory}))
			m.HandleFunc("GET /files/archive", func(w http.ResponseWriter, _ *http.Request) {
				archive := tar.NewWriter(w)
				defer archive.Close()
				for _, entry := range c.entries {
					if err := archive.WriteHeader(&entry); err != nil {
						t.Error(err)
					}
				}
			})
			got := m.run("cp dev:out " + here)
			acts := func(r rune) bool { return r != '\n' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) }
			if got.code != c.code || !strings.Contains(got.stderr, c.told) || strings.ContainsFunc(got.stderr, acts) {
				t.Errorf("got code %d and %q", got.code, got.stderr)
			}
			check(t, filepath.Walk(top, func(path string, info fs.FileInfo, err error) error {
				if err != nil {
					return err
				}
				known := path == top || path == here || path == private && info.Size() == 4 && info.Mode() == 0o600
				copied := strings.HasPrefix(path+"/", here+"/out/") && info.Mode()&^(fs.ModePerm|fs.ModeDir|fs.ModeSymlink|fs.ModeSticky) == 0
				if !known && !copied {
					t.Errorf("%q is %s", path, info.Mode())
				}
				return nil
			}), os.RemoveAll(here+"/out"))
		})
	}
}
