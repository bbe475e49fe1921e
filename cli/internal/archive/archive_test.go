package archive

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"example.com/space/engine/lib/tarfs"
)

func must(t rapid.TB, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}

// describe maps each path below root to its mode and its contents or target, and a file's to its time too.
func describe(t rapid.TB, root string) map[string]string {
	tree := map[string]string{}
	must(t, filepath.Walk(root, func(name string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		detail, _ := os.Readlink(name)
		if info.Mode().IsRegular() {
			data, _ := os.ReadFile(name)
			detail = fmt.Sprint(string(data), " ", info.ModTime().UnixMicro())
		}
		tree[strings.TrimPrefix(name, root)] = info.Mode().String() + " " + detail
		return nil
	}))
	return tree
}

func tarOf(t rapid.TB, headers ...tar.Header) *bytes.Buffer {
	var data bytes.Buffer
	writer := tar.NewWriter(&data)
	for _, header := range headers {
		must(t, writer.WriteHeader(&header))
		_, err := writer.Write(bytes.Repeat([]byte("x"), int(header.Size)))
		must(t, err)
	}
	must(t, writer.Close())
	return &data
}

func TestPlace(t *testing.T) {
	for _, c := range []struct {
		source, dest End
		want         string
	}{
		{End{"a/f", File}, End{"d/new", Missing}, "d/ new"},
		{End{"a/f", File}, End{"old", File}, ". old"},
		{End{"a/f", File}, End{"d", Folder}, "d f"},
		{End{"a/f", File}, End{"new/", Missing}, "error"},
		{End{"a/s/", Folder}, End{"d", Folder}, "d s"},
		{End{"a/s/.", Folder}, End{"d", Folder}, "d ."},
		{End{"..", Folder}, End{"d", Folder}, "d ."},
		{End{"/", Folder}, End{"d", Folder}, "d ."},
		{End{"a/s", Folder}, End{"/new/", Missing}, "/ new"},
		{End{"a/s/.", Folder}, End{"d/new/.", Missing}, "d/ new"},
		{End{"a/s", Folder}, End{"old", File}, "error"},
	} {
		folder, name, err := Place(c.source, c.dest)
		got := folder + " " + name
		if err != nil {
			got = "error"
		}
		if got != c.want {
			t.Errorf("%v to %v: got %q, want %q", c.source, c.dest, got, c.want)
		}
	}
}

func TestACopyKeepsModesTimesAndLinks(t *testing.T) {
	source, dest, then := t.TempDir(), t.TempDir(), time.Unix(1e9, 5000)
	must(t, os.MkdirAll(source+"/sub/empty", 0o750), os.WriteFile(source+"/sub/é \n\xff", []byte("data"), 0o751),
		os.Link(source+"/sub/é \n\xff", source+"/hard"), os.Symlink("/nowhere", source+"/soft"),
		os.Chtimes(source+"/hard", then, then), os.Chtimes(source+"/sub", then, then))
	for range 2 { // the second copy lands on the first
		var data bytes.Buffer
		packer := tarfs.NewPacker(&data, tarfs.PackOptions{Keep: tarfs.KeepForCopy})
		must(t, packer.AddTree(source, "packed"), packer.Close(), Unpack(&data, Target{dest, "packed", "renamed"}, nil))
		if got, want := describe(t, dest+"/renamed"), describe(t, source); !maps.Equal(got, want) {
			t.Fatalf("got %q\nwant %q", got, want)
		}
	}
	folder, err := os.Stat(dest + "/renamed/sub")
	first, err2 := os.Stat(dest + "/renamed/hard")
	second, err3 := os.Stat(dest + "/renamed/sub/é \n\xff")
	must(t, err, err2, err3)
	if !folder.ModTime().Equal(then) || !os.SameFile(first, second) {
		t.Errorf("folder time %v, hard link kept: %v", folder.ModTime(), os.SameFile(first, second))
	}
}

func TestACutArchiveKeepsTheOldFile(t *testing.T) {
	dest := t.TempDir()
	must(t, os.WriteFile(dest+"/f", []byte("old"), 0o644))
	before, data := describe(t, dest), tarOf(t, tar.Header{Name: "f", Size: 5000})
	data.Truncate(2000)
	if err := Unpack(data, Target{dest, "f", "f"}, nil); err == nil || !maps.Equal(describe(t, dest), before) {
		t.Fatalf("got %v, leaving %q", err, describe(t, dest))
	}
}

func TestNothingIsWrittenThroughALinkInsideTheTarget(t *testing.T) {
	dest := t.TempDir()
	data := tarOf(t, tar.Header{Name: "real/", Mode: 0o755}, tar.Header{Name: "link", Typeflag: tar.TypeSymlink, Linkname: "real"},
		tar.Header{Name: "link/f"})
	if err := Unpack(data, Target{dest, Contents, Contents}, nil); err == nil || describe(t, dest)["/real/f"] != "" {
		t.Fatalf("got %v, leaving %q", err, describe(t, dest))
	}
}

func TestAHostileArchiveChangesOnlyItsTarget(t *testing.T) {
	scratch := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		top, err := os.MkdirTemp(scratch, "")
		must(t, err, os.MkdirAll(top+"/a/b/folder", 0o755))
		folder := top + "/a/b/folder"
		must(t, os.WriteFile(folder+"/keep", []byte("beside"), 0o600), os.WriteFile(top+"/a/b/keep", []byte("above"), 0o600))
		names := rapid.SampledFrom([]string{
			"t", "t/a", "t/b", "t/a/keep", "t/b/keep", "t/a/b", "t/keep", ".", "..", "keep", "tt", "../keep", "../../keep", "t/../keep", folder, folder + "/keep",
		})
		kinds := rapid.SampledFrom([]byte{tar.TypeReg, tar.TypeDir, tar.TypeSymlink, tar.TypeLink, tar.TypeFifo, tar.TypeChar})
		before := describe(t, top)
		var accepted []tar.Header
		for range rapid.IntRange(1, 8).Draw(t, "entries") {
			entries := append(accepted, tar.Header{Name: names.Draw(t, "name"), Linkname: names.Draw(t, "link"), Typeflag: kinds.Draw(t, "kind"), Mode: 0o6777})
			if Unpack(tarOf(t, entries...), Target{folder, "t", "target"}, nil) == nil {
				accepted = entries
			}
		}
		after := describe(t, top)
		for name, entry := range after {
			if mode, _, _ := strings.Cut(entry, " "); strings.HasPrefix(name+"/", "/a/b/folder/target/") {
				if strings.Trim(mode, "-rwxdLp") != "" || strings.Contains(entry, "beside") || strings.Contains(entry, "above") {
					t.Fatalf("%s is %s", name, entry)
				}
				delete(after, name)
			}
		}
		if !maps.Equal(after, before) {
			t.Fatalf("before %q\nafter %q", before, after)
		}
	})
}
