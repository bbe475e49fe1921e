package blob

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"
)

const packageBytes = 64 << 10 // of plaintext, in DARE

var (
	someDigest = strings.Repeat("a", 64)
	captureKey = CapturePrefix("sbx_1").Key("7/" + someDigest)
	testSecret = NewSecret([]byte("a vault key"))
)

func newEncrypted(t *testing.T) (Encrypted, Folder) {
	folder := Folder(t.TempDir())
	return Encrypted{Store: folder, Secret: testSecret.Source}, folder
}

type fataler interface{ Fatal(args ...any) }

func put(t fataler, store Store, key Key, content []byte) {
	if err := store.Put(context.Background(), key, bytes.NewReader(content), int64(len(content))); err != nil {
		t.Fatal(err)
	}
}

func get(store Store, key Key) ([]byte, error) {
	object, err := store.Get(context.Background(), key)
	if err != nil {
		return nil, err
	}
	defer object.Close()
	return io.ReadAll(object)
}

// drawContent favors the sizes at which a package ends.
func drawContent(t *rapid.T) []byte {
	size := rapid.IntRange(0, 3).Draw(t, "packages")*packageBytes + rapid.IntRange(-3, 40).Draw(t, "more")
	content := make([]byte, max(size, 0))
	_, _ = rand.NewChaCha8([32]byte{rapid.Byte().Draw(t, "seed")}).Read(content)
	return content
}

func TestEncryptedIsAStore(t *testing.T) {
	store, _ := newEncrypted(t)
	checkStore(t, store)
}

// sizeChecker fails a Put whose size is not that of its content, as S3 would.
type sizeChecker struct{ Folder }

func (s sizeChecker) Put(ctx context.Context, key Key, content io.Reader, size int64) error {
	whole, err := io.ReadAll(content)
	if err != nil || int64(len(whole)) != size {
		return errors.Join(err, errors.New("the size is wrong"))
	}
	return s.Folder.Put(ctx, key, bytes.NewReader(whole), size)
}

func TestEncryptedObjectsComeBackWhole(t *testing.T) {
	store, folder := newEncrypted(t)
	store.Store = sizeChecker{folder}
	rapid.Check(t, func(t *rapid.T) {
		content := drawContent(t)
		put(t, store, captureKey, content)
		object, err := store.Get(t.Context(), captureKey)
		if err != nil {
			t.Fatal(err)
		}
		defer object.Close()
		var got bytes.Buffer
		buffer := make([]byte, rapid.SampledFrom([]int{7, packageBytes - 1, packageBytes, 4 * packageBytes}).Draw(t, "buffer"))
		if _, err := io.CopyBuffer(struct{ io.Writer }{&got}, object, buffer); err != nil || !bytes.Equal(got.Bytes(), content) {
			t.Fatalf("read %d of %d bytes: %v", got.Len(), len(content), err)
		}
		if size, err := store.Stat(t.Context(), captureKey); err != nil || size != int64(len(content)) {
			t.Fatalf("its size is %d, and not %d: %v", size, len(content), err)
		}
	})
}

func TestTheStoreShowsNoContentAndNoName(t *testing.T) {
	store, folder := newEncrypted(t)
	content := bytes.Repeat([]byte("a guest's password "), 10000)
	twin := CapturePrefix("sbx_2").Key("7/" + someDigest)
	put(t, store, captureKey, content)
	put(t, store, twin, content)
	stored, err := folder.List(t.Context(), "captures/")
	if err != nil || len(stored) != 2 {
		t.Fatal(stored, err)
	}
	seen := strings.Split(string(captureKey+"/"+twin), "/")
	for _, key := range stored {
		for _, segment := range strings.Split(string(key), "/")[1:] {
			if slices.Contains(seen, segment) {
				t.Errorf("%s shows %s", key, segment)
			}
			seen = append(seen, segment)
		}
		if object, err := get(folder, key); err != nil || bytes.Contains(object, []byte("password")) {
			t.Errorf("%s is readable: %v", key, err)
		}
	}
	stranger := Encrypted{Store: folder, Secret: NewSecret([]byte("another vault key")).Source}
	if _, err := get(stranger, captureKey); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("with another secret: %v", err)
	}
}

func TestEveryAlterationIsDetected(t *testing.T) {
	store, folder := newEncrypted(t)
	other := VolumePrefix("vol_1").Key(someDigest)
	rapid.Check(t, func(t *rapid.T) {
		content := drawContent(t)
		put(t, store, captureKey, content)
		put(t, store, other, content)
		object, _ := get(folder, testSecret.storedKey(captureKey))
		packageEnds := []int{0, headerBytes, min(headerBytes+packageBytes+32, len(object)-1)}
		at := rapid.OneOf(rapid.IntRange(0, len(object)-1), rapid.SampledFrom(packageEnds)).Draw(t, "at")
		switch rapid.SampledFrom([]string{"flip", "cut", "append", "plaintext", "move"}).Draw(t, "alteration") {
		case "flip":
			object[at] ^= 1 << rapid.IntRange(0, 7).Draw(t, "bit")
		case "cut":
			object = object[:at]
		case "append":
			object = append(object, object[at:]...)
		case "plaintext":
			object = content
		case "move":
			object, _ = get(folder, testSecret.storedKey(other))
		}
		put(t, folder, testSecret.storedKey(captureKey), object)
		if got, err := get(store, captureKey); !errors.Is(err, ErrDamaged) || !bytes.HasPrefix(content, got) {
			t.Fatalf("read %d bytes: %v", len(got), err)
		}
	})
}

// cutStore breaks off each download, as a lost connection does.
type cutStore struct {
	Folder
	after int64
}

func (c cutStore) Get(_ context.Context, key Key) (io.ReadCloser, error) {
	object, err := get(c.Folder, key)
	return io.NopCloser(io.MultiReader(bytes.NewReader(object[:c.after]), iotest.ErrReader(io.ErrUnexpectedEOF))), err
}

func TestABrokenTransferIsNeitherAnEndNorDamage(t *testing.T) {
	store, folder := newEncrypted(t)
	cut := io.MultiReader(strings.NewReader("half"), iotest.ErrReader(io.ErrUnexpectedEOF))
	if err := store.Put(t.Context(), captureKey, cut, 8); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("a cut upload: %v", err)
	}
	if _, err := get(store, captureKey); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("after a cut upload: %v", err)
	}
	put(t, store, captureKey, make([]byte, 3*packageBytes))
	for _, after := range []int64{0, 10, headerBytes, 1000, 2 * packageBytes} {
		store.Store = cutStore{folder, after}
		if _, err := get(store, captureKey); !errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, ErrDamaged) {
			t.Errorf("a download that is cut after %d bytes: %v", after, err)
		}
	}
}

func TestPlaintextIsReadOnlyUnderTheKeysThatHadIt(t *testing.T) {
	store, folder := newEncrypted(t)
	for key, readable := range map[Key]bool{
		captureKey: true, Key("rootfs/" + someDigest + ".ext4.zst"): true, VolumePrefix("vol_1").Key(someDigest): true,
		Key("bases/" + someDigest + "/" + someDigest): true, StashPrefix("id").Key("0"): true,
		StashPrefix("id").Key("part-0"): false, CapturePrefix("sbx_1").Key("memory"): false,
	} {
		put(t, folder, key, []byte("plain"))
		if got, err := get(store, key); (string(got) == "plain") != readable {
			t.Errorf("%s: %q, %v", key, got, err)
		}
		if _, err := store.Stat(t.Context(), key); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s would not be uploaded again: %v", key, err)
		}
		put(t, store, key, []byte("secret"))
		if got, err := get(store, key); string(got) != "secret" {
			t.Errorf("%s, beside its plaintext: %q, %v", key, got, err)
		}
		if err := store.Delete(t.Context(), key); err != nil {
			t.Fatal(err)
		}
		if _, err := get(store, key); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s, after a delete: %v", key, err)
		}
	}
}

func TestDeletingAPrefixTakesBothKindsOfObject(t *testing.T) {
	store, folder := newEncrypted(t)
	prefix, neighbor := VolumePrefix("a"), VolumePrefix("ab").Key("x")
	put(t, folder, prefix.Key(someDigest), nil)
	for _, key := range []Key{prefix.Key("old"), prefix.Key("new"), neighbor} {
		put(t, store, key, nil)
	}
	if store.DeletePrefix(t.Context(), VolumePrefix("..")) == nil {
		t.Error("a path was taken for a prefix")
	}
	for _, keep := range [][]Key{{prefix.Key("new")}, nil} {
		err := store.DeletePrefix(t.Context(), prefix, keep...)
		left, _ := store.List(t.Context(), "volumes/")
		if err != nil || len(left) != len(keep)+1 {
			t.Errorf("keeping %v left %v: %v", keep, left, err)
		}
		for _, key := range append(keep, neighbor) {
			if _, err := get(store, key); err != nil {
				t.Error(err)
			}
		}
	}
}

func TestAnObjectOfEncryptionFormat1Opens(t *testing.T) {
	store := Encrypted{Store: Folder("testdata/encrypted"), Secret: testSecret.Source}
	if got, err := get(store, captureKey); err != nil || string(got) != "what a guest held" {
		t.Errorf("read %q, %v", got, err)
	}
}
