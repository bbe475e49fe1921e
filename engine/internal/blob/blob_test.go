package blob

import (
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"strings"
	"testing"

	"example.com/space/engine"
)

func TestFolderKeepsOnlyVerifiedContent(t *testing.T) { checkStore(t, Folder(t.TempDir())) }

func checkStore(t *testing.T, store Store) {
	const content = "the right bytes"
	sum := sha256.Sum256([]byte(content))
	digest, size := engine.DigestFromSum(sum[:]), int64(len(content))
	key := RootfsKey(digest)
	put := func(text string) error {
		return store.Put(t.Context(), key, Verified(strings.NewReader(text), digest, size), size)
	}
	for _, wrong := range []string{"", "the right", "the wrong bytes", "the right bytes, and more"} {
		if err := put(wrong); engine.CodeOf(err) != engine.CodeInvalidRequest {
			t.Errorf("putting %q: %v", wrong, err)
		}
		if _, err := store.Get(t.Context(), key); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("getting after %q: %v", wrong, err)
		}
	}
	if err := put(content); err != nil {
		t.Fatal(err)
	}
	if got, err := store.Stat(t.Context(), key); err != nil || got != size {
		t.Errorf("its size is %d, %v", got, err)
	}
	object, err := store.Get(t.Context(), key)
	if err != nil {
		t.Fatal(err)
	}
	defer object.Close()
	if got, err := io.ReadAll(object); err != nil || string(got) != content {
		t.Errorf("read %q, %v", got, err)
	}
	if err := errors.Join(store.Delete(t.Context(), key), store.Delete(t.Context(), key)); err != nil {
		t.Error(err)
	}
	if _, err := store.Get(t.Context(), key); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("getting after a delete: %v", err)
	}
	if _, err := store.Stat(t.Context(), key); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("asking for the size after a delete: %v", err)
	}
}
