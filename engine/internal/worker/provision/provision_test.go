package provision

import (
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"testing"

	"example.com/space/engine"
	"example.com/space/engine/lib/pki"
)

func TestAptKeepsTheUsersOwnMirrors(t *testing.T) {
	last := map[engine.MirrorUse]string{engine.MirrorDebian: "http://old.test/d"}
	chosen := map[engine.MirrorUse]string{engine.MirrorDebian: "http://new.test/d", engine.MirrorDebianSecurity: "http://new.test/s"}
	for sources, want := range map[string]string{
		"URIs: http://old.test/d/\r\n":                          "URIs: http://new.test/d\r\n",
		"deb http://example.debian.org/debian-security a main":  "deb http://new.test/s a main",
		"deb http://example.debian.org/archive/debian/1 a main": "",
		"# http://old.test/d\nURIs: http://mine.test/debian":    "",
	} {
		if want == "" {
			want = sources
		}
		if got := repoint(sources, last, chosen); got != want {
			t.Errorf("%q became %q, want %q", sources, got, want)
		}
	}
}

func TestPipSettings(t *testing.T) {
	p := Provision{Mirrors: []engine.Mirror{
		{Use: engine.MirrorPip, URL: "http://index.test:81/simple"},
		{Use: engine.MirrorPipExtra, URL: "https://more.test"},
		{Use: engine.MirrorPipExtra, URL: "https://odd.test\nproxy=x"},
	}}
	const want = "[global]\ncert=" + bundlePath + "\nindex-url=http://index.test:81/simple\nextra-index-url=https://more.test\ntrusted-host=index.test:81\n"
	if got := p.pipSettings(); got != want {
		t.Errorf("got %q", got)
	}
}

func TestHomesAreThoseOfPeople(t *testing.T) {
	got := homesIn([]byte("root:x:0:0::/root:/bin/sh\nbin:x:2:2::/bin:\nodd\nuser:x:1000:1000::/home/user:\nnobody:x:65534:65534::/none:\n"))
	want := []home{{Path: "/root", User: "0"}, {Path: "/home/user", User: "1000"}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestNSSTrustsTheDatabasesCA(t *testing.T) {
	if _, err := exec.LookPath("certutil"); err != nil {
		t.Skip("needs certutil, from libnss3-tools")
	}
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	pair, err := pki.NewCA("test")
	check(err)
	authority, err := pki.Load(pair)
	check(err)
	leaf, err := authority.Issue("a.test")
	check(err)
	database, err := nssDatabase(pair.Certificate)
	check(err)
	dir := t.TempDir()
	check(os.WriteFile(filepath.Join(dir, "cert9.db"), []byte(database), 0o600))
	check(os.WriteFile(filepath.Join(dir, "leaf"), leaf.Certificate[0], 0o600))
	for _, args := range [][]string{{"-A", "-n", "leaf", "-t", ",,", "-i", filepath.Join(dir, "leaf")}, {"-V", "-n", "leaf", "-u", "V"}} {
		if out, err := exec.Command("certutil", append(args, "-d", "sql:"+dir)...).CombinedOutput(); err != nil {
			t.Fatalf("certutil %s: %v: %s", args[0], err, out)
		}
	}
}
