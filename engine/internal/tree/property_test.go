package tree_test

import (
	"archive/tar"
	"bytes"
	"os"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"example.com/space/engine"
	"example.com/space/engine/internal/tree"
)

// layers draws from few names, so that entries often meet.
func layers(parts, targets []string) *rapid.Generator[[]item] {
	name := rapid.Map(rapid.SliceOfN(rapid.SampledFrom(parts), 1, 3), func(parts []string) string { return strings.Join(parts, "/") })
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) item {
		i := item{Header: tar.Header{
			Typeflag: rapid.SampledFrom([]byte{tar.TypeReg, tar.TypeSymlink, tar.TypeDir, tar.TypeLink, tar.TypeFifo}).Draw(t, "type"),
			Name:     name.Draw(t, "name"),
			Mode:     rapid.Int64Range(0, 0o7777).Draw(t, "mode"),
			Uid:      rapid.IntRange(0, 2).Draw(t, "uid"),
			Gid:      rapid.IntRange(0, 2).Draw(t, "gid"),
			ModTime:  time.Unix(0, rapid.Int64Range(0, 2e18).Draw(t, "time")),
		}}
		switch i.Typeflag {
		case tar.TypeReg:
			i.content = rapid.StringN(0, 8, -1).Draw(t, "content")
			i.PAXRecords = map[string]string{"SCHILY.xattr.user.note": "n" + i.content}
		case tar.TypeSymlink, tar.TypeLink:
			i.Linkname = rapid.OneOf(name, rapid.SampledFrom(targets)).Draw(t, "target")
		}
		return i
	}), 1, 8)
}

func scratch(t *rapid.T, parent string) string {
	dir, err := os.MkdirTemp(parent, "")
	check(t, err)
	return dir
}

func applySome(t *rapid.T, root string, from *rapid.Generator[[]item]) {
	for _, layer := range rapid.SliceOfN(from, 3, 8).Draw(t, "layers") {
		if err := tree.ApplyLayer(root, tarOf(t, layer)); engine.CodeOf(err) != engine.CodeInvalidRequest {
			check(t, err)
		}
	}
}

func TestExportAndCopyGiveTheSameTree(t *testing.T) {
	parent := rootWith(t)
	rapid.Check(t, func(t *rapid.T) {
		root, exported, copied := scratch(t, parent), scratch(t, parent), scratch(t, parent)
		applySome(t, root, layers([]string{"a", "b", "é\xff", strings.Repeat("long", 40)}, []string{"a", "b"}))
		var stream bytes.Buffer
		check(t, tree.Export(&stream, root))
		check(t, tree.ApplyLayer(exported, &stream))
		check(t, tree.PackDir(&stream, root, instruction(". /")))
		check(t, tree.Place(copied, instruction(". /"), &stream))
		want := snapshot(t, root)
		for _, result := range []string{exported, copied} {
			if got := snapshot(t, result); got != want {
				t.Fatalf("got\n%s\nwant\n%s", got, want)
			}
		}
	})
}

func TestNoLayerTouchesWhatIsOutside(t *testing.T) {
	// The root is deep, so that even a writer that did climb would stay in the test's own folder.
	parent, deep := rootWith(t), strings.Repeat("/_", 12)
	rapid.Check(t, func(t *rapid.T) {
		top := scratch(t, parent)
		outside := top + deep
		check(t, tree.ApplyLayer(top, tarOf(t, items(deep+"/root/ "+deep+"/a/a=1 "+deep+"/b=2"))))
		withoutRoot := func() string {
			check(t, os.RemoveAll(outside+"/root"))
			check(t, os.Chtimes(outside, then, then))
			return snapshot(t, top)
		}
		before := withoutRoot()
		check(t, os.Mkdir(outside+"/root", 0o755))
		applySome(t, outside+"/root", layers(
			[]string{"a", "b", "..", ".wh.a", ".wh..wh..opq"},
			[]string{"..", "../a", "../b", outside, outside + "/a", outside + "/b"},
		))
		if after := withoutRoot(); after != before {
			t.Fatalf("outside went from\n%s\nto\n%s", before, after)
		}
	})
}
