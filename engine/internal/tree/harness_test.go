package tree_test

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"example.com/space/engine"
	"example.com/space/engine/internal/tree"
)

var then = time.Unix(1_600_000_000, 123_456_789)

type failer interface {
	Helper()
	Fatalf(string, ...any)
}

func check(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func wantInvalid(t *testing.T, err error, text string) {
	t.Helper()
	if engine.CodeOf(err) != engine.CodeInvalidRequest || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want an invalid request that says %q", err, text)
	}
}

type item struct {
	tar.Header
	content string
}

// items reads "folder/", "file=content", "link->target" and "hard=>target".
func items(text string) (all []item) {
	for word := range strings.FieldsSeq(text) {
		i := item{Header: tar.Header{Name: word, Mode: 0o755, Typeflag: tar.TypeDir, ModTime: then}}
		if name, target, found := strings.Cut(word, "->"); found {
			i.Name, i.Linkname, i.Typeflag = name, target, tar.TypeSymlink
		} else if name, target, found := strings.Cut(word, "=>"); found {
			i.Name, i.Linkname, i.Typeflag = name, target, tar.TypeLink
		} else if !strings.HasSuffix(word, "/") {
			i.Name, i.content, _ = strings.Cut(word, "=")
			i.Typeflag, i.Mode = tar.TypeReg, 0o644
		}
		all = append(all, i)
	}
	return all
}

func tarOf(t failer, all []item) *bytes.Buffer {
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	for _, i := range all {
		i.Size, i.Format = int64(len(i.content)), tar.FormatPAX
		check(t, archive.WriteHeader(&i.Header))
		_, err := archive.Write([]byte(i.content))
		check(t, err)
	}
	check(t, archive.Close())
	return &out
}

// rootWith makes a tree from layers.
func rootWith(t *testing.T, layers ...string) string {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("needs root, to give files their owners")
	}
	root := t.TempDir()
	for _, layer := range layers {
		check(t, tree.ApplyLayer(root, tarOf(t, items(layer))))
	}
	return root
}

func walk(t failer, root string, describe func(name, word string) string) string {
	var words []string
	check(t, filepath.WalkDir(root, func(full string, entry fs.DirEntry, err error) error {
		if err != nil || full == root {
			return err
		}
		word := full[len(root)+1:]
		switch entry.Type() {
		case fs.ModeDir:
			word += "/"
		case fs.ModeSymlink:
			target, err := os.Readlink(full)
			check(t, err)
			word += "->" + target
		case 0:
			content, err := os.ReadFile(full)
			check(t, err)
			word = strings.TrimSuffix(word+"="+string(content), "=")
		}
		words = append(words, describe(full, word))
		return nil
	}))
	return strings.Join(words, " ")
}

func wantTree(t *testing.T, root, want string) {
	t.Helper()
	if got := walk(t, root, func(_, word string) string { return word }); got != want {
		t.Fatalf("\n got %s\nwant %s", got, want)
	}
}

func status(t failer, name string) *syscall.Stat_t {
	t.Helper()
	info, err := os.Lstat(name)
	check(t, err)
	return info.Sys().(*syscall.Stat_t)
}

// wantAttributes takes "mode uid:gid" by name.
func wantAttributes(t *testing.T, root string, want map[string]string) {
	t.Helper()
	for name, want := range want {
		s := status(t, root+"/"+name)
		if got := fmt.Sprintf("%o %d:%d", s.Mode&0o7777, s.Uid, s.Gid); got != want {
			t.Errorf("%s has %s, want %s", name, got, want)
		}
	}
}

func wantTimesKept(t *testing.T, root string, names ...string) {
	t.Helper()
	for _, name := range names {
		if got := time.Unix(status(t, root+"/"+name).Mtim.Unix()); !got.Equal(then) {
			t.Errorf("%s has the time %v", name, got)
		}
	}
}

func xattr(name, key string) string {
	value := make([]byte, 256)
	n, _ := unix.Lgetxattr(name, key, value)
	return string(slices.Clip(value[:max(n, 0)]))
}

// snapshot is all that can be seen of a tree.
func snapshot(t failer, root string) string {
	return walk(t, root, func(full, word string) string {
		s := status(t, full)
		return fmt.Sprintf("%q %o %d:%d %d links %v %q\n", word, s.Mode, s.Uid, s.Gid, s.Nlink, s.Mtim, xattr(full, "user.note"))
	})
}
