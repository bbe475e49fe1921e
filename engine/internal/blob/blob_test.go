package blob

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"example.com/space/engine"
)

func TestFolder(t *testing.T) {
	checkStore(t, Folder(t.TempDir()))
	checkPrefixes(t, Folder(t.TempDir()))
	checkCopies(t, Folder(t.TempDir()))
}

func TestS3(t *testing.T) {
	endpoint, bucket := os.Getenv("SPACE_TEST_S3_ENDPOINT"), os.Getenv("SPACE_TEST_S3_BUCKET")
	if endpoint == "" || bucket == "" {
		t.Skip("set SPACE_TEST_S3_ENDPOINT, SPACE_TEST_S3_BUCKET and AWS's variables for the keys to test against an S3 server")
	}
	store, err := Open("s3://"+bucket+"/"+rand.Text(), endpoint)
	if err != nil {
		t.Fatal(err)
	}
	checkStore(t, store)
	checkPrefixes(t, store)
	checkCopies(t, store)
}

func TestOnlyAnEncryptedLayerIsCopied(t *testing.T) {
	store := Encrypted{Store: Folder(t.TempDir()), Secret: NewSecret([]byte("a vault key")).Source}
	checkCopies(t, store)
	a, b, digest := CapturePrefix("a"), CapturePrefix("b"), strings.Repeat("1", 64)
	for from, to := range map[Key]Key{
		a.Key(digest):          b.Key(digest),
		a.Layers().Key(digest): b.Layers().Key(strings.Repeat("2", 64)),
	} {
		if err := store.Copy(t.Context(), from, to); !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("copying %s to %s: %v", from, to, err)
		}
	}
}

func checkCopies(t *testing.T, store Store) {
	ctx, first, second, digest := t.Context(), CapturePrefix("first"), CapturePrefix("second"), strings.Repeat("0", 64)
	from, to := first.Layers().Key(digest), second.Layers().Key(digest)
	if err := store.Copy(ctx, from, to); err == nil {
		t.Error("a missing object was copied")
	}
	err := errors.Join(store.Put(ctx, from, strings.NewReader("text"), 4),
		store.Copy(ctx, from, to), store.Copy(ctx, from, to), store.DeletePrefix(ctx, first))
	object, getErr := store.Get(ctx, to)
	if err := errors.Join(err, getErr); err != nil {
		t.Fatal(err)
	}
	defer object.Close()
	if got, err := io.ReadAll(object); err != nil || string(got) != "text" {
		t.Errorf("the copy has %q, %v", got, err)
	}
	if err := store.DeletePrefix(ctx, second); err != nil {
		t.Error(err)
	}
}

func checkPrefixes(t *testing.T, store Store) {
	ctx, one, other := t.Context(), CapturePrefix("a"), CapturePrefix("ab")
	expect := func(prefix Prefix, want ...Key) {
		t.Helper()
		got, err := store.List(ctx, prefix)
		if slices.Sort(got); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s holds %v, %v, and not %v", prefix, got, err, want)
		}
	}
	expect(one)
	for _, key := range []Key{one.Key("1/x"), one.Key("y"), other.Key("z")} {
		if err := store.Put(ctx, key, strings.NewReader("text"), 4); err != nil {
			t.Fatal(err)
		}
	}
	for _, wide := range []Prefix{"", "/", "./", "captures", CapturePrefix(""), CapturePrefix("..")} {
		if err := store.DeletePrefix(ctx, wide); err == nil {
			t.Errorf("%q was taken for a prefix", wide)
		}
	}
	expect(one, "captures/a/1/x", "captures/a/y")
	for _, prefix := range []Prefix{one, one, other} {
		expect(other, "captures/ab/z")
		if err := store.DeletePrefix(ctx, prefix); err != nil {
			t.Error(err)
		}
		expect(prefix)
	}
}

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
