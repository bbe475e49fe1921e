package tree_test

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/sys/unix"

	"example.com/space/engine/internal/tree"
)

func TestLayers(t *testing.T) {
	for name, c := range map[string]struct{ lower, upper, want string }{
		"whiteout and opaque folder":   {"a b d/old d/sub/old", ".wh.a d/ d/.wh..wh..opq d/new", "b d/ d/new"},
		"opaque marker comes last":     {"d/old d/sub/old d/kept/old", "d/new d/sub/new d/kept/ d/made/new d/.wh..wh..opq", "d/ d/kept/ d/made/ d/made/new d/new d/sub/ d/sub/new"},
		"opaque root":                  {"a d/b", "c .wh..wh..opq", "c"},
		"whiteout of a folder":         {"d/e/f g", ".wh.d", "g"},
		"whiteout spares its layer":    {"a=1 d/old", "a=2 .wh.a d/new .wh.d", "a=2 d/ d/new"},
		"whiteout of a link":           {"d/f l->d", ".wh.l", "d/ d/f"},
		"whiteout of nothing":          {"a", ".wh.b no/.wh.c a/.wh.d", "a"},
		"AUFS's own files":             {"a", ".wh..wh.plnk/ .wh..wh.plnk/1 .wh..wh.aufs", "a"},
		"file and folder swap":         {"a/b/c f g", "a=1 f/ f/x g/y", "a=1 f/ f/x g/ g/y"},
		"spellings of names":           {"", "./ /a ./b/c ../d b/../e", "a b/ b/c d e"},
		"links among parents":          {"usr/bin/ bin->usr/bin usr/s->/bin", "bin/a usr/s/b", "bin->usr/bin usr/ usr/bin/ usr/bin/a usr/bin/b usr/s->/bin"},
		"a folder replaces a link":     {"d/ l->d", "l/ l/a", "d/ l/ l/a"},
		"a file replaces a link":       {"a=1 l->a", "l=2", "a=1 l=2"},
		"a link changes on the way":    {"a/ b/ l->a", "l/x l->b l/y", "a/ a/x b/ b/y l->b"},
		"a new file breaks hard links": {"a=1 b=>a", "a=2 c=>/b c=>c", "a=2 b=1 c=1"},
	} {
		t.Run(name, func(t *testing.T) { wantTree(t, rootWith(t, c.lower, c.upper), c.want) })
	}
}

func TestLayerKeepsAttributes(t *testing.T) {
	const netRaw = "\x01\x00\x00\x02\x00\x20\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"
	root := rootWith(t)
	layer := items("d/ d/ping=x d/open d/plain d/link->ping other/ d/hard=>d/ping d/fifo d/null")
	layer[0].Mode, layer[0].Gid = 0o2775, 50
	layer[1].Mode, layer[1].Uid, layer[1].Gid = 0o4755, 999, 999
	layer[1].PAXRecords = map[string]string{"SCHILY.xattr.security.capability": netRaw, "SCHILY.xattr.com.apple.quarantine": "x"}
	layer[2].Mode = 0o666
	layer[4].Uid = 7
	layer[7].Typeflag = tar.TypeFifo
	layer[8].Typeflag, layer[8].Devmajor, layer[8].Devminor = tar.TypeChar, 1, 3
	check(t, tree.ApplyLayer(root, tarOf(t, layer)))

	exported, copied := rootWith(t), rootWith(t)
	var stream bytes.Buffer
	check(t, tree.Export(&stream, root))
	check(t, tree.ApplyLayer(exported, &stream))
	all := tree.Copy{Sources: []string{"/"}, Dest: "/"}
	check(t, tree.PackDir(&stream, root, all))
	check(t, tree.Place(copied, all, &stream))

	for _, root := range []string{root, exported, copied} {
		wantAttributes(t, root, map[string]string{"d": "2775 0:50", "d/ping": "4755 999:999", "d/open": "666 0:0", "d/plain": "644 0:0", "d/link": "777 7:0"})
		wantTimesKept(t, root, "d", "d/ping", "d/link", "d/fifo", "other")
		if got := xattr(root+"/d/ping", "security.capability"); got != netRaw {
			t.Errorf("the capability is %q", got)
		}
		if status(t, root+"/d/hard").Ino != status(t, root+"/d/ping").Ino {
			t.Error("the hard link is a copy")
		}
		if s := status(t, root+"/d/null"); s.Mode != unix.S_IFCHR|0o644 || s.Rdev != unix.Mkdev(1, 3) || status(t, root+"/d/fifo").Mode != unix.S_IFIFO|0o644 {
			t.Error("the device or the fifo has changed")
		}
	}
}

func TestALayerReplacesTheAttributesOfALowerFolder(t *testing.T) {
	root, lower, upper := rootWith(t), items("named/ passed/"), items("named/ passed/file")
	lower[0].PAXRecords = map[string]string{"SCHILY.xattr.user.dropped": "1", "SCHILY.xattr.user.changed": "1"}
	lower[1].PAXRecords = map[string]string{"SCHILY.xattr.user.kept": "1"}
	upper[0].PAXRecords = map[string]string{"SCHILY.xattr.user.changed": "2"}
	check(t, tree.ApplyLayer(root, tarOf(t, lower)))
	check(t, tree.ApplyLayer(root, tarOf(t, upper)))
	got := [3]string{xattr(root+"/named", "user.dropped"), xattr(root+"/named", "user.changed"), xattr(root+"/passed", "user.kept")}
	if want := [3]string{"", "2", "1"}; got != want {
		t.Errorf("the attributes are %q, want %q", got, want)
	}
}

func TestSparseEntriesStaySparse(t *testing.T) {
	from := rootWith(t)
	want := append(append(make([]byte, 4<<20), "middle"...), make([]byte, 4<<20)...)
	file, err := os.Create(from + "/sparse")
	check(t, err)
	_, err = file.WriteAt([]byte("middle"), 4<<20)
	check(t, errors.Join(err, file.Truncate(int64(len(want))), file.Close()))
	for _, format := range []string{"gnu", "pax"} {
		check(t, exec.Command("tar", "-C", from, "--sparse", "--format", format, "-cf", from+"/a.tar", "sparse").Run())
		layer, err := os.ReadFile(from + "/a.tar")
		check(t, err)
		root := rootWith(t)
		check(t, tree.ApplyLayer(root, bytes.NewReader(layer)))
		check(t, copyFiles(root, os.DirFS(from), tree.Copy{Sources: []string{"a.tar"}, Dest: "/added", Extract: true}))
		for _, name := range []string{root + "/sparse", root + "/added/sparse"} {
			if got, _ := os.ReadFile(name); !bytes.Equal(got, want) || status(t, name).Blocks*512 > 1<<20 {
				t.Errorf("%s: %s has %d bytes in %d blocks", format, name, len(got), status(t, name).Blocks)
			}
		}
	}
}

func TestLayerStaysInsideTheRoot(t *testing.T) {
	outside := rootWith(t, "etc/passwd=safe image/")
	root, before := outside+"/image", snapshot(t, outside+"/etc")
	layer := "abs->" + outside + "/etc abs/passwd=1 up->../etc up/passwd=2 ../etc/shadow"
	check(t, tree.ApplyLayer(root, tarOf(t, items(layer))))
	wantTree(t, root+outside, "etc/ etc/passwd=1")
	wantTree(t, root+"/etc", "passwd=2 shadow")
	check(t, tree.ApplyLayer(root, tarOf(t, items("up/.wh.passwd abs/.wh..wh..opq"))))
	for _, target := range []string{"../etc/passwd", "abs/passwd", outside + "/etc/passwd"} {
		wantInvalid(t, tree.ApplyLayer(root, tarOf(t, items("hard=>"+target))), "not a file in the image")
	}
	if after := snapshot(t, outside+"/etc"); after != before {
		t.Errorf("outside went from %s to %s", before, after)
	}
}

func TestBadLayers(t *testing.T) {
	for layer, want := range map[string]string{"d/.wh...": "names no file", "a->b b->a a/c": "symbolic links", "d/ a=>d": "hard link", ".": "a folder is there"} {
		wantInvalid(t, tree.ApplyLayer(rootWith(t), tarOf(t, items(layer))), want)
	}
	whole := tarOf(t, items("a="+strings.Repeat("x", 5000))).Bytes()
	wantInvalid(t, tree.ApplyLayer(rootWith(t), bytes.NewReader(whole[:3000])), "cut short")
	wantInvalid(t, tree.ApplyLayer(rootWith(t), strings.NewReader(strings.Repeat("text", 500))), "damaged")
	mismatch := errors.New("wrong digest")
	if err := tree.ApplyLayer(rootWith(t), io.MultiReader(bytes.NewReader(whole), iotest.ErrReader(mismatch))); !errors.Is(err, mismatch) {
		t.Errorf("an error behind the last entry became %v", err)
	}
}

func TestFullDisk(t *testing.T) {
	root := rootWith(t)
	// The thread is never unlocked, so it ends with the test, and its mounts with it.
	runtime.LockOSThread()
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		t.Skipf("needs a mount namespace: %v", err)
	}
	check(t, unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""))
	check(t, unix.Mount("tmpfs", root, "tmpfs", 0, "size=64k"))
	defer func() { check(t, unix.Unmount(root, 0)) }()
	err := tree.ApplyLayer(root, tarOf(t, items("d/big="+strings.Repeat("x", 1<<20))))
	if !errors.Is(err, unix.ENOSPC) || err.Error() != "write /d/big: no space left on device" {
		t.Errorf("got %v", err)
	}
}
