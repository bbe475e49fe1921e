package build

import (
	"archive/tar"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/klauspost/compress/zstd"

	"example.com/space/engine"
	"example.com/space/engine/internal/workerapi"
)

func TestOnlyMissingContentIsAskedFor(t *testing.T) {
	r := newRig(t, t.TempDir())
	r.supply(r.create(), "old")
	b := r.create()
	missing, err := r.list(b, file("a", "old"), file("b", "new"), file("c/d", "new"), file("e", "newer"))
	if err != nil || len(missing) != 2 || slices.Contains(missing, digestOf("old")) {
		t.Fatalf("missing %v, %v", missing, err)
	}
	_, err = r.send(b, workerapi.UploadContent, tarOf(t, content("new"), regular(string(digestOf("newer")), "NEWER")))
	wantError(t, err, engine.CodeInvalidRequest, "does not match its digest")
	_, err = r.send(b, workerapi.UploadContent, tarOf(t, content("unlisted")))
	wantError(t, err, engine.CodeInvalidRequest, "digest of the listing")
	wantError(t, r.StartBuild(t.Context(), b.spec.ID, engine.StartBuild{}), engine.CodeFailedPrecondition, "1 files")
	_, err = r.send(b, workerapi.UploadContent, tarOf(t, content("newer")))
	must(t, err, r.StartBuild(t.Context(), b.spec.ID, engine.StartBuild{}))
	_, err = r.list(b)
	wantError(t, err, engine.CodeConflict, "no more uploads")

	if missing, _ := r.list(r.createIn("other", b.spec.Request), file("a", "old")); len(missing) != 1 {
		t.Error("another scope sees the content")
	}
}

func TestBadListingsAreRefused(t *testing.T) {
	r := newRig(t, t.TempDir())
	b := r.create()
	sized := func(path string, size int64) engine.ContextEntry {
		entry := file(path, "x")
		entry.Size = size
		return entry
	}
	for _, c := range []struct {
		want    string
		entries []engine.ContextEntry
	}{
		{"cannot be a path", []engine.ContextEntry{file("../a", "x")}},
		{"cannot be a path", []engine.ContextEntry{file("/a", "x")}},
		{"cannot be a path", []engine.ContextEntry{file("a//b", "x")}},
		{"cannot be a path", []engine.ContextEntry{file("a\x00", "x")}},
		{"over 255 bytes", []engine.ContextEntry{file(strings.Repeat("a", 256), "x")}},
		{"twice", []engine.ContextEntry{file("a", "x"), link("a", "b")}},
		{"not a folder", []engine.ContextEntry{link("a", "/etc"), file("a/b", "x")}},
		{"not a folder", []engine.ContextEntry{file("a/b/c", "x"), file("a", "x")}},
		{"not a folder", []engine.ContextEntry{link(".", "/")}},
		{"malformed", []engine.ContextEntry{sized("a", -1)}},
		{"malformed", []engine.ContextEntry{{Path: "a", Type: engine.FileRegular, Digest: "sha256:../../x"}}},
		{"another size", []engine.ContextEntry{sized("a", 1), sized("b", 2)}},
		{".dockerignore", []engine.ContextEntry{{Path: "a", Type: engine.FileOther}}},
		{".dockerignore", []engine.ContextEntry{sized("a", engine.MaxContextBytes), sized("b", engine.MaxContextBytes)}},
	} {
		_, err := r.list(b, c.entries...)
		wantError(t, err, engine.CodeInvalidRequest, c.want)
	}
	_, err := r.send(b, workerapi.UploadListing, []byte("\n{"))
	wantError(t, err, engine.CodeInvalidRequest, "line 2")
	_, err = r.send(b, workerapi.UploadArchive, nil)
	wantError(t, err, engine.CodeInvalidRequest, "takes no archive")

	full := newListing()
	full.entries = engine.MaxContextFiles - 1
	wantError(t, full.add(file("a/b", "x")), engine.CodeInvalidRequest, ".dockerignore")
}

func TestATarBecomesAFileSystem(t *testing.T) {
	r := newRig(t, t.TempDir())
	b := r.create()
	program := regular("./bin/tool", "program")
	program.Mode = 0o4755
	archive := tarOf(t,
		member{Header: tar.Header{Typeflag: tar.TypeDir, Name: "./", Mode: 0o755}}, program, regular("empty", ""),
		member{Header: tar.Header{Typeflag: tar.TypeDir, Name: "./bin/", Mode: 0o700}},
		member{Header: tar.Header{Typeflag: tar.TypeLink, Name: "./same", Linkname: "./bin/tool"}},
		member{Header: tar.Header{Typeflag: tar.TypeSymlink, Name: "alias", Linkname: "bin/tool"}},
	)
	_, err := r.send(b, workerapi.UploadContext, archive[:1027])
	wantError(t, err, engine.CodeInvalidRequest, "cut short")
	_, err = r.send(b, workerapi.UploadContext, tarOf(t, regular("a/../../b", "x")))
	wantError(t, err, engine.CodeInvalidRequest, "cannot be a path")
	_, err = r.send(b, workerapi.UploadContext, zstd.EncodeTo(nil, archive))
	must(t, err)

	files := contextFS{root: b.listings[engine.MainContext].root, content: b.cache.content()}
	must(t, fstest.TestFS(files, "bin/tool", "empty", "same", "alias"))
	text, readErr := fs.ReadFile(files, "same")
	tool, toolErr := files.Stat("alias")
	folder, err := files.Stat("bin")
	must(t, readErr, toolErr, err)
	if string(text) != "program" || tool.Mode() != fs.ModeSetuid|0o755 || tool.Sys() != digestOf("program") || folder.Mode() != fs.ModeDir|0o700 {
		t.Errorf("got %q, %v, %v and %v", text, tool.Mode(), tool.Sys(), folder.Mode())
	}
}

func TestLinksStayInsideTheContext(t *testing.T) {
	l := newListing()
	must(t, l.add(file("etc/passwd", "ours")), l.add(link("d/absolute", "/etc")), l.add(link("d/up", "../../../etc/")), l.add(link("loop", "loop")))
	files := contextFS{root: l.root}
	for _, name := range []string{"d/absolute/passwd", "d/up/passwd"} {
		if info, err := files.Lstat(name); err != nil || info.Sys() != digestOf("ours") {
			t.Errorf("%s: %v", name, err)
		}
	}
	for name, want := range map[string]error{"loop": syscall.ELOOP, "d/up/hosts": fs.ErrNotExist, "etc/passwd/x": syscall.ENOTDIR} {
		if _, err := files.Stat(name); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", name, err, want)
		}
	}
}

func TestAnUploadLeavesTheDisksReserve(t *testing.T) {
	r := newRig(t, t.TempDir())
	b := r.createIn("org", engine.CreateBuild{Archive: true})
	r.freeMiB.Store(0)
	_, err := r.send(b, workerapi.UploadArchive, make([]byte, 4<<20))
	wantError(t, err, engine.CodeCapacityUnavailable, "disk is full")
	wantError(t, r.StartBuild(t.Context(), b.spec.ID, engine.StartBuild{}), engine.CodeFailedPrecondition, "no archive")
}
