package guest

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"io"
	"slices"
	"strings"
	"testing"

	"example.com/space/engine"
)

func (a *agent) scan(folders string) (paths []string) {
	a.t.Helper()
	body := must(a.Scan(a.t.Context(), at("."), []byte(folders)))(a.t)
	defer body.Close()
	for _, record := range strings.FieldsFunc(string(must(io.ReadAll(body))(a.t)), func(r rune) bool { return r == 0 }) {
		paths = append(paths, must(engine.ParseScannedFile(record))(a.t).Path)
	}
	slices.Sort(paths)
	return paths
}

func TestBatchesPassOverWhatIsMissingAndKeepOddNames(t *testing.T) {
	a := newAgent(t)
	a.run(shell(`mkdir -p top/deep && ln -s top link && echo text >"top/$(printf '\377 x')" && touch top/deep/file`)).want(0, engine.ExitExited, "")
	if got := a.scan("top\x00missing\x00link"); !slices.Equal(got, []string{"top/deep", "top/\xff x"}) {
		t.Fatalf("the scan found %q", got)
	}

	body := must(a.Gather(t.Context(), at("."), []byte("missing\x00top\x00top/\xff x")))(t)
	defer body.Close()
	archive := tar.NewReader(body)
	if header := must(archive.Next())(t); header.Name != "top/\xff x" || string(must(io.ReadAll(archive))(t)) != "text\n" {
		t.Fatalf("got %+v", header)
	}

	if err := a.Prune(t.Context(), at("."), []byte("missing\x00top/\xff x\x00top/deep")); err != nil {
		t.Fatal(err)
	}
	if got := a.scan("top"); !slices.Equal(got, []string{"top/deep"}) {
		t.Fatalf("pruning left %q", got)
	}
	if _, err := a.Scan(t.Context(), at("missing"), []byte(".")); engine.CodeOf(err) != engine.CodeNotFound {
		t.Fatalf("a missing root gave %v", err)
	}
	if err := a.Prune(t.Context(), at("top"), []byte("../link")); engine.CodeOf(err) != engine.CodeInvalidRequest {
		t.Fatalf("a path that leads out gave %v", err)
	}
}

func TestAnUpdateStopsAtWhatHasChanged(t *testing.T) {
	old := engine.NewFileVersion(0o644, sha256.Sum256([]byte("old\n")))
	entry := func(name string, expected engine.FileVersion, remove string) tar.Header {
		return tar.Header{Name: name, Mode: 0o644, PAXRecords: map[string]string{engine.ExpectRecord: string(expected), engine.RemoveRecord: remove}}
	}
	link := entry("new/link", engine.NoFile, "")
	link.Typeflag, link.Linkname = tar.TypeSymlink, "../a"
	for _, c := range []struct {
		last     tar.Header
		conflict string
	}{
		{entry("edited", old, ""), "modified"},
		{entry("edited", old, "true"), "modified"},
		{entry("edited", engine.NoFile, ""), "added"},
		{entry("missing/file", old, ""), "deleted"},
		{entry("open", old, ""), "open for writing"},
	} {
		a := newAgent(t)
		a.run(shell("mkdir d; for f in a d/gone open; do echo old >$f; done; echo odd >edited")).want(0, engine.ExitExited, "")
		a.start(shell("exec 3>>open; echo ready; exec sleep 300")).await("ready")
		var data bytes.Buffer
		archive := tar.NewWriter(&data)
		for _, header := range []tar.Header{entry("d/gone", old, "true"), entry("d", engine.NoFile, "true"), entry("a", old, ""), link, c.last, entry("z", engine.NoFile, "")} {
			check(t, archive.WriteHeader(&header))
		}
		if got := must(a.Update(t.Context(), at("."), &data))(t); got != (engine.FilesUpdated{Done: 4, Conflict: c.conflict}) {
			t.Errorf("%s: got %+v", c.last.Name, got)
		}
		a.run(shell("ls -A; test -O a -a -O new && cat new/link edited open")).want(0, engine.ExitExited, "a\nedited\nnew\nopen\nodd\nold\n")
	}
}
