package account

import (
	"os"
	"reflect"
	"strings"
	"testing"
)

func TestLookup(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{
		"passwd": "\ufeffapp:x:1000:100:App:/srv:/bin/bash\r\n#old:x:5:5::/:\r\nbroken\r\n",
		"group":  "users:x:100:app\r\nsudo:x:27:other,app\r\n",
	} {
		if err := os.WriteFile(dir+"/"+name, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	app := Account{Name: "app", UID: 1000, GID: 100, Groups: []uint32{100, 27}, Home: "/srv", Shell: "/bin/bash"}
	root := Account{Name: "root", Groups: []uint32{0}, Home: "/root", Shell: "/bin/sh"}
	for spec, want := range map[string]Account{
		"app": app, "1000": app, "": root, "root:root": root,
		"5:sudo": {UID: 5, GID: 27, Groups: []uint32{27}, Home: "/", Shell: "/bin/sh"},
	} {
		if got, err := Database(dir).Lookup(spec); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v, %v", spec, got, err)
		}
	}
	for _, spec := range []string{"broken", "app:none", "-1", "4294967295"} {
		if got, err := Database(dir).Lookup(spec); err == nil {
			t.Errorf("%q: got %+v", spec, got)
		}
	}
}

func TestLookupSeesEachChangeToTheFiles(t *testing.T) {
	dir := t.TempDir()
	// The first entries make the files longer than one read.
	filler := strings.Repeat("other:x:9:9::/:\n", 300)
	for _, step := range []struct {
		file, entry string
		uid         uint32
		groups      []uint32
	}{
		{"passwd", "app:x:1:1::/:", 1, []uint32{1}},
		{"passwd", "app:x:2:1::/:", 2, []uint32{1}},
		{"group", "sudo:x:27:app", 2, []uint32{1, 27}},
		{"group", "sudo:x:28:app", 2, []uint32{1, 28}},
	} {
		if err := os.WriteFile(dir+"/"+step.file, []byte(filler+step.entry), 0o644); err != nil {
			t.Fatal(err)
		}
		for range 3 {
			got, err := Database(dir).Lookup("app")
			if err != nil || got.UID != step.uid || !reflect.DeepEqual(got.Groups, step.groups) {
				t.Fatalf("after %s: got %+v, %v", step.entry, got, err)
			}
			got.Groups[0] = 99 // which must not reach the next caller
		}
	}
}
