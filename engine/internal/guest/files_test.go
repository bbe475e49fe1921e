package guest

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
)

func at(path string) guestapi.FileTarget { return guestapi.FileTarget{Path: path} }

func (a *agent) write(path string, mode uint32, content string) engine.FileInfo {
	a.t.Helper()
	return must(a.WriteFile(a.t.Context(), at(path), mode, strings.NewReader(content)))(a.t)
}

func (a *agent) read(path string) string {
	a.t.Helper()
	file := must(a.ReadFile(a.t.Context(), at(path)))(a.t)
	defer file.Close()
	return string(must(io.ReadAll(file))(a.t))
}

func TestWrittenFilesAreTheUsers(t *testing.T) {
	a, content := newAgent(t), string(randomBytes(3<<20))
	info := a.write("a/b/file", 0, content)
	if info.Owner != "user" || info.Group != "staff" || info.Mode != 0o644 || info.Size != 3<<20 || info.Path != a.workdir+"/a/b/file" {
		t.Fatalf("got %+v", info)
	}
	a.run(shell("mv a/b/file a/moved && ln -s a/moved link")).want(0, engine.ExitExited, "")
	if a.read("link") != content {
		t.Fatal("the content changed")
	}
	a.write("a/moved", 0o4750, "old")
	if info := a.write("link", 0, ""); info.Mode != 0o4750 || a.read("a/moved") != "" {
		t.Fatalf("writing through a link gave %+v", info)
	}
	if info := must(a.Stat(t.Context(), at("link"), false))(t); info.LinkTarget != "a/moved" {
		t.Fatalf("the link became %+v", info)
	}
}

func TestLargeFilesArriveWhole(t *testing.T) {
	a := newAgent(t)
	for _, size := range []int{4 << 20, 6 << 20, 6<<20 + 4096, 6<<20 + 77} {
		content := string(randomBytes(size))
		a.write("from/file", 0, content)
		a.write("from/next", 0, "next")
		check(t, a.WriteArchive(t.Context(), at("to"), must(a.ReadArchive(t.Context(), at("from")))(t)))
		if got := a.read("to/from/file"); got != content || a.read("to/from/next") != "next" {
			t.Errorf("%d bytes came back as %d others", size, len(got))
		}
	}
}

func TestCutUploadKeepsTheOldFile(t *testing.T) {
	a, cut := newAgent(t), errors.New("cut")
	a.write("file", 0, "old")
	_, err := a.WriteFile(t.Context(), at("file"), 0, io.MultiReader(bytes.NewReader(randomBytes(16<<20)), iotest.ErrReader(cut)))
	if !errors.Is(err, cut) {
		t.Fatalf("got %v", err)
	}
	for len(must(os.ReadDir(a.workdir))(t)) > 1 {
		time.Sleep(time.Millisecond)
	}
	if got := a.read("file"); got != "old" {
		t.Fatalf("the file holds %.20q", got)
	}
}

func TestAnExclusiveWriteLeavesAFileThatExists(t *testing.T) {
	a := newAgent(t)
	must(a.CreateFile(t.Context(), at("file"), 0, strings.NewReader("first")))(t)
	_, err := a.CreateFile(t.Context(), at("file"), 0, strings.NewReader("second"))
	wantCode(t, err, engine.CodeConflict)
	a.run(shell("ls -A; cat file")).want(0, engine.ExitExited, "file\nfirst")
}

func TestFileErrors(t *testing.T) {
	a, ctx := newAgent(t), t.Context()
	a.write("dir/file", 0, "x")
	check(t, syscall.Mkfifo(a.workdir+"/fifo", 0o644))
	for path, code := range map[string]engine.Code{"gone": engine.CodeNotFound, "dir": engine.CodeInvalidRequest, "fifo": engine.CodeInvalidRequest, "": engine.CodeInvalidRequest} {
		_, err := a.ReadFile(ctx, at(path))
		wantCode(t, err, code)
	}
	endless := must(os.Open("/dev/zero"))(t)
	defer endless.Close()
	_, err := a.WriteFile(ctx, at("dir"), 0, endless)
	wantCode(t, err, engine.CodeInvalidRequest)
	_, err = a.MakeDir(ctx, at("dir/file"))
	wantCode(t, err, engine.CodeConflict)
	_, err = a.ReadArchive(ctx, at("gone"))
	wantCode(t, err, engine.CodeNotFound)
	wantCode(t, a.Remove(ctx, at("dir"), false), engine.CodeConflict)
	wantCode(t, a.Move(ctx, at("dir"), "dir/in/side"), engine.CodeInvalidRequest)
	check(t, a.Move(ctx, at("dir"), "new/dir"))
	check(t, a.Remove(ctx, at("new"), true))
	wantCode(t, a.Remove(ctx, at("new"), true), engine.CodeNotFound)
}

func TestListPages(t *testing.T) {
	a := newAgent(t)
	for _, name := range []string{"b", "\xff", "a\n", "é"} {
		check(t, os.WriteFile(a.workdir+"/"+name, nil, 0o644))
	}
	var names []string
	for after := ""; len(names) < 10; {
		page := must(a.List(t.Context(), at("."), after, 1))(t)
		if len(page) == 0 {
			break
		}
		after = page[0].Name
		names = append(names, after)
	}
	if want := []string{"a\n", "b", "é", "\ufffd"}; !slices.Equal(names, want) {
		t.Fatalf("got %q, want %q", names, want)
	}
}

func TestArchiveRoundTrip(t *testing.T) {
	a := newAgent(t)
	a.run(shell("mkdir -p src/empty && cd src && seq 200000 >big && chmod 750 big empty && ln -s big link && mkfifo fifo && touch -d @1000000 big empty")).want(0, engine.ExitExited, "")
	for source, destination := range map[string]string{"src": "whole", "src/.": "contents/src"} {
		archive := must(a.ReadArchive(t.Context(), at(source)))(t)
		check(t, a.WriteArchive(t.Context(), at(destination), archive))
		top, _, _ := strings.Cut(destination, "/")
		a.run(shell("cmp src/big "+top+"/src/link && cd "+top+"/src && test -O link -a -O . && stat -c '%n %a %Y' big empty && ls")).
			want(0, engine.ExitExited, "big 750 1000000\nempty 750 1000000\nbig\nempty\nlink\n")
	}
}

func TestACopyKeepsMoreThanAnArchiveAndReportsTheRest(t *testing.T) {
	a := newAgent(t)
	a.run(shell(`mkdir src && cd src && seq 200000 >big && truncate -s 1G big && seq 50000 >>big && ln big hard && mkfifo fifo &&
		chmod 1777 . && touch -d @1000000.123456789 big .`)).want(0, engine.ExitExited, "")
	check(t, syscall.Mknod(a.workdir+"/src/socket", syscall.S_IFSOCK|0o600, 0))
	check(t, os.Chtimes(a.workdir+"/src", time.Time{}, time.Unix(1000, 5)))
	for range 2 { // the second copy lands on the first
		stream := must(io.ReadAll(must(a.CopyOut(t.Context(), at("src")))(t)))(t)
		if len(stream) > 2<<20 || !bytes.HasSuffix(stream, []byte(`/src/socket","message":"left out, since it is a socket"}]}`+"\n")) {
			t.Fatalf("%d bytes end in %q", len(stream), stream[len(stream)-100:])
		}
		if report := must(a.CopyIn(t.Context(), at("to"), bytes.NewReader(stream)))(t); report == nil || len(report.Notices) > 0 {
			t.Fatalf("got %+v", report)
		}
		a.run(shell(`cd to/src && stat -c '%n %a %.9Y' . big && test -p fifo -a -O fifo -a big -ef hard -a $(du -k big | cut -f1) -lt 4096 &&
			cmp -n 2000000 big ../../src/big && tail -n 1 big`)).
			want(0, engine.ExitExited, ". 1777 1000.000000005\nbig 644 1000000.123456789\n50000\n")
	}
}

func TestBadArchives(t *testing.T) {
	a := newAgent(t)
	a.write("out/keep", 0, "old")
	pack := func(headers ...tar.Header) io.Reader {
		var archive bytes.Buffer
		writer := tar.NewWriter(&archive)
		for _, header := range headers {
			check(t, writer.WriteHeader(&header))
		}
		return &archive
	}
	for _, archive := range []io.Reader{
		pack(tar.Header{Name: "../escaped"}),
		pack(tar.Header{Name: "up", Typeflag: tar.TypeSymlink, Linkname: ".."}, tar.Header{Name: "up/escaped"}),
		pack(tar.Header{Name: "keep", Size: 100}),
		bytes.NewReader(randomBytes(2000)),
	} {
		wantCode(t, a.WriteArchive(t.Context(), at("out"), archive), engine.CodeInvalidRequest)
	}
	a.run(shell("ls -A . out; cat out/keep")).want(0, engine.ExitExited, ".:\nout\n\nout:\nkeep\nup\nold")
}

func TestFileErrorsHaveReasons(t *testing.T) {
	a := newAgent(t)
	check(t, os.WriteFile(a.workdir+"/plain", nil, 0o644))
	for target, want := range map[guestapi.FileTarget]engine.ErrorReason{
		{Path: "missing"}:                    engine.ReasonNoFile,
		{Path: "plain/below"}:                engine.ReasonNoFile,
		{Path: "plain", User: "nobody-here"}: engine.ReasonNoUser,
		{Path: "."}:                          "",
	} {
		if _, err := a.ReadFile(t.Context(), target); err == nil || engine.ReasonOf(err) != want {
			t.Errorf("%+v gave %#v, want the reason %q", target, err, want)
		}
	}
}
