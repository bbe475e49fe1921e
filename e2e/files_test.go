//go:build e2e

package e2e

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/engine"
)

func assertGone(t *testing.T, path string) {
	t.Helper()
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%s is there (%v)", path, err)
	}
}

func TestCopyBothWays(t *testing.T) {
	quick(t)
	box, source, dest := space.Create(t), t.TempDir(), filepath.Join(t.TempDir(), "back")
	const name = "sub dir/dätä $x.bin"
	data := randomBytes(1 << 20)
	h.Check(t, os.Mkdir(filepath.Join(source, "sub dir"), 0o755))
	h.Check(t, os.WriteFile(filepath.Join(source, name), []byte(data), 0o700))
	h.Check(t, os.Symlink(name, filepath.Join(source, "link")))

	space.Run(t, "cp", source, box.ID+":tree").Is(0, "", "")
	h.Equal(t, "in the sandbox", box.Sh("stat -Lc '%U %a %s' tree/link"), "user 700 1048576")
	space.Run(t, "cp", box.ID+":/home/user/tree", dest).Is(0, "", "")
	back, err := os.ReadFile(filepath.Join(dest, name))
	h.Check(t, err)
	h.Equal(t, "the bytes", string(back), data)
	info, err := os.Stat(filepath.Join(dest, name))
	h.Check(t, err)
	h.Equal(t, "the mode", info.Mode(), 0o700)
	target, err := os.Readlink(filepath.Join(dest, "link"))
	h.Check(t, err)
	h.Equal(t, "the link", target, name)

	space.Run(t, "cp", box.ID+":missing", dest+"/missing").Fails(1, "missing")
	assertGone(t, dest+"/missing")
	space.Run(t, "cp", source+"/missing", box.ID+":").Fails(1, "missing")
}

func TestFileWrittenThroughTheSDKIsTheUsers(t *testing.T) {
	quick(t)
	box := space.Create(t)
	ctx, sdk := space.SDK(t)
	files := sdk.Files(engine.SandboxID(box.ID))
	watch, err := files.Watch(ctx, "/tmp", true)
	h.Check(t, err)
	defer watch.Close()
	_, err = files.Write(ctx, "/tmp/new/file", strings.NewReader("text"), 0)
	h.Check(t, err)
	for event := (engine.FileEvent{}); event != (engine.FileEvent{Type: engine.FileWritten, Name: "new/file"}); {
		event, err = watch.Next()
		h.Check(t, err)
	}
	h.Equal(t, "after mv", box.Sh("mv /tmp/new/file ~/moved; rmdir /tmp/new; stat -c %U moved; cat moved"), "user\ntext")
}

func TestFilesOverHTTP(t *testing.T) {
	long(t)
	box := space.Create(t)
	api, data := space.HTTP(t)
	session := h.Decode[struct{ URL, Token string }](t, api.Do("POST /v1/sandboxes/"+box.ID+"/file-sessions", "", 201).Body)
	files, url := data.As(session.Token).With("Content-Type", "application/octet-stream"), session.URL
	content := randomBytes(300_000)

	written := h.Decode[engine.FileInfo](t, files.Do("PUT "+url+"?path=a/b%20c&mode=0600", content, 200).Body)
	if written.Path != "/home/user/a/b c" || written.Size != 300_000 || written.Mode != 0o600 || written.Owner != "user" {
		t.Errorf("wrote %+v", written)
	}
	h.Equal(t, "the bytes", files.Do("GET "+url+"?path=a/b%20c", "", 200).Body, content)
	files.Do("POST "+url+"/mkdir?path=a/d", "", 200)
	files.Do("POST "+url+"/move?path=a/b%20c&to=a/z", "", 200)
	first := h.Decode[page[engine.FileInfo]](t, files.Do("GET "+url+"/list?path=a&limit=1", "", 200).Body)
	second := h.Decode[page[engine.FileInfo]](t, files.Do("GET "+url+"/list?path=a&cursor="+first.NextCursor, "", 200).Body)
	h.Equal(t, "the listing", first.Data[0].Name+second.Data[0].Name, "dz")
	files.Do("PUT "+url+"/archive?path=copy", files.Do("GET "+url+"/archive?path=a", "", 200).Body, 200)
	box.Sh("cmp a/z copy/a/z")
	files.Do("DELETE "+url+"?path=a&recursive=true", "", 200)
	isDataPlaneError(t, files.Do("GET "+url+"/stat?path=a", "", 404))
	isDataPlaneError(t, data.Do("GET "+url+"?path=copy/a/z", "", 401))
	isDataPlaneError(t, data.As(api.Token()).Do("GET "+url+"?path=copy/a/z", "", 401))
}
