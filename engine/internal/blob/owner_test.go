package blob

import (
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestWhatRootPutsBelongsToTheFoldersOwner(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("it needs root, to give files away")
	}
	const owner = 10001
	folder := Folder(t.TempDir())
	if err := errors.Join(os.Chown(string(folder), owner, owner), folder.Put(t.Context(), "a/b/c", strings.NewReader("x"), 1)); err != nil {
		t.Fatal(err)
	}
	for _, key := range []Key{"a", "a/b", "a/b/c"} {
		if info, err := os.Stat(folder.path(key)); err != nil || info.Sys().(*syscall.Stat_t).Uid != owner {
			t.Errorf("%s is not the owner's: %v", key, err)
		}
	}
}
