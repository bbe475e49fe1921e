package provision

import (
	"reflect"
	"testing"

	"example.com/space/engine"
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
