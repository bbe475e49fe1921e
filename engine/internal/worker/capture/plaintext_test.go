package capture

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/worker/delta"
	"example.com/space/engine/internal/workerapi"
)

// plaintextCapture is in testdata/plaintext, a shared store from before those were encrypted.
// Each of its files holds its own name at changedAt, and its template is empty.
var plaintextCapture = workerapi.Shared{Prefix: "captures/owner/1/", Digest: "sha256:d2ad87ffe3d9228a16fc72eff79cb6aa9f1d227a43b66d9da9d6832ae3c91444"}

// newUpgradedStore returns a worker's SharedStore on an encrypted store, whose folder starts as a copy of testdata/plaintext.
func newUpgradedStore(t *testing.T, r *rig) SharedStore {
	must(t, os.CopyFS(string(r.blobs.Folder), os.DirFS("testdata/plaintext")), os.Truncate(r.template, 0))
	store := r.newStore(t)
	store.Blobs = blob.Encrypted{Store: r.blobs.Folder, Secret: blob.NewSecret([]byte("a vault key")).Source}
	return store
}

func fetchNamed(t *testing.T, r *rig, store SharedStore, from workerapi.Shared) string {
	t.Helper()
	dir := r.newDir(t)
	store.BasesDir = filepath.Join(r.newDir(t), "bases")
	must(t, store.Fetch(t.Context(), from, dir), verify(t, dir))
	for _, name := range []string{memoryFile, stateFile, diskFile, "drive0"} {
		if data, err := os.ReadFile(filepath.Join(dir, name)); err != nil || !bytes.HasPrefix(data[changedAt:], []byte(name)) {
			t.Errorf("its %s has changed: %v", name, err)
		}
	}
	return dir
}

func TestAPlaintextCaptureOpensAndGoesBackEncrypted(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	store := newUpgradedStore(t, r)
	dir := fetchNamed(t, r, store, plaintextCapture)
	_, err := CopyVolume(ctx, plaintextCapture, "vol_1", delta.PartStore{Blobs: store.Blobs, Prefix: blob.VolumePrefix("vol_1")})
	must(t, err)

	// The worker knows the base as uploaded, and must not go on using its plaintext.
	m, err := delta.GetManifest[manifest](ctx, delta.PartStore{Blobs: store.Blobs, Prefix: blob.Prefix(plaintextCapture.Prefix)}, manifestFormat, plaintextCapture.Digest)
	must(t, err, os.MkdirAll(store.BasesDir, 0o700), store.keepBase(filepath.Join(dir, baseMemoryFile), m.Base.Runs.Digest))
	shared, err := store.Share(ctx, dir, "owner", 2)
	must(t, err, r.blobs.DeletePrefix(ctx, blob.CapturePrefix("owner")), r.blobs.DeletePrefix(ctx, blob.BasePrefix(release.Digest)))
	fetchNamed(t, r, store, shared)
}

func TestNoOtherCaptureCanTakeAnEncryptedOnesPlace(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	store := newUpgradedStore(t, r)
	shared, err := store.Share(ctx, r.sealed(t, ""), "victim", 1)
	must(t, err)
	stored, err := store.Blobs.List(ctx, blob.CapturePrefix("victim"))
	must(t, err)
	forged, err := os.ReadFile(filepath.Join(string(r.blobs.Folder), plaintextCapture.Prefix, plaintextCapture.Digest.Hex()))
	must(t, err, os.CopyFS(filepath.Join(string(r.blobs.Folder), shared.Prefix), os.DirFS("testdata/plaintext/"+plaintextCapture.Prefix)))
	plant := func(key blob.Key) error { return r.blobs.Put(ctx, key, bytes.NewReader(forged), int64(len(forged))) }
	must(t, plant(blob.Prefix(shared.Prefix).Key(shared.Digest.Hex())))
	for _, alter := range []func(blob.Key) error{plant, func(key blob.Key) error { return r.blobs.Delete(ctx, key) }} {
		for _, key := range stored {
			must(t, alter(key))
		}
		if err := store.Fetch(ctx, shared, r.newDir(t)); !errors.Is(err, ErrCorrupt) {
			t.Errorf("the fetch gave %v", err)
		}
	}
}
