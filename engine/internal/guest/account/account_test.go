package account

import (
	"os"
	"reflect"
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
