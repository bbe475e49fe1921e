package passwd

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMalformedLinesNeverBecomeRoot(t *testing.T) {
	content := []byte("word:x:abc:1\nshort\nempty:x::1\nhuge:x:4294967295:1\n#comment:x:0:0\n" +
		"long:x:7:7:" + strings.Repeat("a", maxGroupLineBytes) + "\nnogroup:x:8:abc\ncut:x:9\napp:x:10:11:Ren\xe9:/srv:/bin/sh\r\napp:x:0:0\n")
	for _, name := range []string{"word", "short", "empty", "huge", "#comment", "long"} {
		if user, found := FindUser(content, name); found {
			t.Errorf("found the user %+v", user)
		}
		if group, found := FindGroup(content, name); found {
			t.Errorf("found the group %+v", group)
		}
	}
	for _, name := range []string{"nogroup", "8", "cut"} {
		if user, found := FindUser(content, name); !found || user.Gid != NoID {
			t.Errorf("%s: got %+v, %v", name, user, found)
		}
	}
	want := User{Name: "app", Pass: "x", Uid: 10, Gid: 11, Gecos: "Ren\xe9", Home: "/srv", Shell: "/bin/sh"}
	if user, _ := FindUser(content, "app"); user != want {
		t.Errorf("got %+v", user)
	}
}

func TestNoiseHidesNoUserAndAddsNoRoot(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		noise := rapid.StringOf(rapid.SampledFrom([]rune(":::\n\r #-+a19\x00"))).Draw(t, "noise")
		content := []byte(noise + "\nlast:x:5:6\n")
		if user, _ := FindUser(content, "last"); user.Uid != 5 || user.Gid != 6 {
			t.Fatalf("got %+v", user)
		}
		EachUser(content, func(user User) {
			if user.Uid <= 0 || user.Gid == 0 {
				t.Fatalf("got %+v", user)
			}
		})
	})
}
