package tree_test

import (
	"bytes"
	"compress/gzip"
	"io/fs"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"example.com/space/engine/internal/tree"
	"example.com/space/engine/internal/tree/compressed"
)

const context = "a.txt=a b.txt=b c.md=c src/m.go=m src/l->m.go src/sub/n.go=n src/sub/o.md=o toa->/src/../a.txt tosub->../../src/sub"

func copyFiles(root string, from fs.FS, c tree.Copy) error {
	var stream bytes.Buffer
	if err := tree.Pack(&stream, from, c, compressed.Decompress); err != nil {
		return err
	}
	return tree.Place(root, c, &stream)
}

// instruction reads the arguments of a COPY.
func instruction(text string) (c tree.Copy) {
	for word := range strings.FieldsSeq(text) {
		switch flag, value, _ := strings.Cut(word, "="); flag {
		case "--chown":
			c.Owner = value
		case "--chmod":
			c.Mode = value
		case "--exclude":
			c.Excludes = append(c.Excludes, value)
		case "--parents":
			c.Parents = true
		default:
			c.Sources = append(c.Sources, word)
		}
	}
	c.Sources, c.Dest = c.Sources[:len(c.Sources)-1], c.Sources[len(c.Sources)-1]
	return c
}

func TestCopy(t *testing.T) {
	from := os.DirFS(rootWith(t, context))
	for _, c := range []struct{ copy, before, want string }{
		{"a.txt b.txt /dest/", "", "dest/ dest/a.txt=a dest/b.txt=b"},
		{"a.txt /x/y", "", "x/ x/y=a"},
		{"/a.txt /d", "d/", "d/ d/a.txt=a"},
		{"*.txt /d", "d/a.txt=old", "d/ d/a.txt=a d/b.txt=b"},
		{"s*/*/?.go /f", "", "f=n"},
		{"none* /d/", "", ""},
		{"src /d", "d/old", "d/ d/l->m.go d/m.go=m d/old d/sub/ d/sub/n.go=n d/sub/o.md=o"},
		{"toa tosub /d", "d/", "d/ d/n.go=n d/o.md=o d/toa=a"},
		{"a.txt /l", "l->/x/real", "l->/x/real x/ x/real=a"},
		{"a.txt /l/", "l->../../d", "d/ d/a.txt=a l->../../d"},
		{"a.txt /", "a.txt->b b=1", "a.txt=a b=1"},
		{"src /", "real/ sub->real", "l->m.go m.go=m real/ real/n.go=n real/o.md=o sub->real"},
		{"--exclude=**/*.go --exclude=l src /", "", "sub/ sub/o.md=o"},
		{"--exclude=sub --exclude=!sub/n.go src /", "", "l->m.go m.go=m sub/ sub/n.go=n"},
		{"--exclude=*.txt *.* /", "", "c.md=c"},
		{"--parents ./src/sub/n.go a.txt /d", "", "d/ d/a.txt=a d/src/ d/src/sub/ d/src/sub/n.go=n"},
		{"--parents src/./sub/*.md /", "", "sub/ sub/o.md=o"},
		{"--parents **/*.go /", "", "src/ src/m.go=m src/sub/ src/sub/n.go=n"},
		{"--parents src/sub/ /", "", "src/ src/sub/ src/sub/n.go=n src/sub/o.md=o"},
		{"--parents src/*/none* /", "", ""},
	} {
		t.Run(c.copy, func(t *testing.T) {
			root := rootWith(t, c.before)
			check(t, copyFiles(root, from, instruction(c.copy)))
			wantTree(t, root, c.want)
		})
	}
}

func TestCopyRefuses(t *testing.T) {
	from := os.DirFS(rootWith(t, context+" loop->loop dangling->none"))
	for text, want := range map[string]string{
		"none /":                 `"none" was not found`,
		"none/* /":               `"none/*" was not found`,
		"--parents src/none /":   `"src/none" was not found`,
		"--parents tosub/n.go /": "below a link",
		"src/../../a.txt /":      `"src/../../a.txt" is outside`,
		"loop /":                 "loop of links",
		"dang* /":                `"dangling" is a link`,
		"[a /":                   "not a valid pattern",
		"--exclude=[ src /":      "not a valid pattern",
		"*.txt /new":             "several sources",
		"src /file":              "a file is where a folder is needed",
		"a.txt /file/":           "a file is where a folder is needed",
		"src /d":                 "a folder is there",
		"--chown=who a.txt /":    `no user "who"`,
		"--chown=1:who a.txt /":  `no group "who"`,
		"--chmod=17777 a.txt /":  "not a mode",
		"--chmod=u+q a.txt /":    "not a mode",
	} {
		t.Run(text, func(t *testing.T) {
			wantInvalid(t, copyFiles(rootWith(t, "file d/m.go/"), from, instruction(text)), want)
		})
	}
}

const accounts = "etc/passwd->/store/users store/users=app:x:10:20::/:/bin/sh etc/group=staff:x:50:"

func TestCopySetsAttributes(t *testing.T) {
	source := rootWith(t, context, "src/ src/sub/")
	check(t, os.Chown(source+"/a.txt", 5, 5))
	for text, want := range map[string]map[string]string{
		"a.txt /x/":                          {"x": "755 0:0", "x/a.txt": "644 0:0"},
		"--chown=app src /etc/x/y":           {"etc": "755 0:0", "etc/x": "755 10:20", "etc/x/y/sub/n.go": "644 10:20", "etc/x/y/l": "777 10:20"},
		"--chown=app:staff src /etc":         {"etc": "755 0:0", "etc/sub": "755 10:50"},
		"--chown=10 --chmod=4750 a.txt /f":   {"f": "4750 10:10"},
		"--chmod=u=rwX,g=rX,o= src /d":       {"d/sub": "750 0:0", "d/m.go": "640 0:0"},
		"--parents --chown=1 src/m.go /":     {"src": "755 1:1"},
		"--parents --chown=1 src/m.go /kept": {"kept/src": "755 0:0", "kept/src/m.go": "644 1:1"},
	} {
		t.Run(text, func(t *testing.T) {
			root := rootWith(t, accounts+" kept/src/")
			check(t, copyFiles(root, os.DirFS(source), instruction(text)))
			wantAttributes(t, root, want)
		})
	}
	root := rootWith(t)
	check(t, copyFiles(root, os.DirFS(source), instruction("src /d")))
	wantTimesKept(t, root, "d", "d/l", "d/sub", "d/sub/n.go")
}

func TestMakeDir(t *testing.T) {
	root := rootWith(t, accounts+" l->/etc")
	check(t, tree.MakeDir(root, "/l/a/b", "app"))
	wantAttributes(t, root, map[string]string{"etc": "755 0:0", "etc/a": "755 10:20", "etc/a/b": "755 10:20"})
	wantInvalid(t, tree.MakeDir(root, "/etc/group", ""), "a file is where")
}

func TestPick(t *testing.T) {
	from := os.DirFS(rootWith(t, context))
	for text, want := range map[string]string{
		"toa b* b.txt /":                      "a.txt b.txt toa",
		"--exclude=*.md tosub /":              "src/sub src/sub/n.go tosub",
		"--parents src/sub/n.go /":            ". src src/sub src/sub/n.go",
		"--exclude=[st]* --exclude=*.txt . /": ". c.md",
	} {
		got, err := tree.Pick(from, instruction(text))
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("%s reads %v, %v; want %s", text, got, err, want)
		}
	}
}

func TestAnArchiveStaysInItsDestination(t *testing.T) {
	entries := items("unnamed=x up->.. up/f=1")
	entries[0].Name = ""
	root, c := rootWith(t, "d/old"), instruction("a.tar /d")
	c.Extract = true
	check(t, copyFiles(root, fstest.MapFS{"a.tar": {Data: tarOf(t, entries).Bytes()}}, c))
	if content, err := os.ReadFile(root + "/d/f"); string(content) != "1" {
		t.Errorf("the file behind the link is %q: %v", content, err)
	}
}

func TestAddUnpacksArchives(t *testing.T) {
	zip := func(plain []byte) []byte {
		var out bytes.Buffer
		w := gzip.NewWriter(&out)
		_, err := w.Write(plain)
		check(t, err)
		check(t, w.Close())
		return out.Bytes()
	}
	entries := items("./ ./s/f=1 h=>s/f ../up .wh.old")
	entries[0].Mode, entries[1].Uid = 0o700, 999
	entries[1].PAXRecords = map[string]string{"SPACE.role": "end"}
	plain := tarOf(t, entries).Bytes()
	corrupt := zip(plain)
	corrupt[len(corrupt)-6]++
	from := fstest.MapFS{"plain": {Data: plain}, "zipped": {Data: zip(plain)}, "corrupt": {Data: corrupt}, "text.tar": {Data: []byte("t")}, "text.gz": {Data: zip([]byte("t"))}}
	add := func(root, text string) error {
		c := instruction(text)
		c.Extract = true
		return copyFiles(root, from, c)
	}
	for text, want := range map[string]string{"plain text.tar /d": "644 999:0", "--chown=3 zipped text.tar /d": "644 3:3"} {
		root := rootWith(t, "d/old")
		check(t, add(root, text))
		wantTree(t, root, "d/ d/.wh.old d/h=1 d/old d/s/ d/s/f=1 d/text.tar=t d/up")
		wantAttributes(t, root, map[string]string{"d": "755 0:0", "d/h": want})
	}
	root := rootWith(t)
	check(t, add(root, "text.gz /"))
	wantTree(t, root, "text.gz="+string(from["text.gz"].Data))
	wantInvalid(t, add(root, "corrupt /"), `"corrupt" is damaged`)
}

func TestPlaceNoticesAStreamThatIsCut(t *testing.T) {
	var stream bytes.Buffer
	c := instruction("src /")
	check(t, tree.Pack(&stream, os.DirFS(rootWith(t, context)), c, compressed.Decompress))
	const trailer = 1024
	for size := 0; size < stream.Len()-trailer; size += 512 {
		if tree.Place(rootWith(t), c, bytes.NewReader(stream.Bytes()[:size])) == nil {
			t.Fatalf("%d of %d bytes passed for the whole", size, stream.Len())
		}
	}
}
