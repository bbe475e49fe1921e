package build

import (
	"bytes"
	"crypto/rand"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/worker/bootsnapshot"
	"example.com/space/engine/internal/worker/build/steps"
	"example.com/space/engine/internal/worker/disk"
	"example.com/space/engine/internal/worker/disk/disktest"
	"example.com/space/engine/internal/workerapi"
)

const (
	kib        = 1 << 10
	imageBytes = 4096 * kib
)

// packRig publishes images that the test writes itself, in a real pool.
type packRig struct {
	*rig
	pool string
}

func newPackRig(t *testing.T) packRig {
	pool := disktest.Pool(t)
	r := packRig{rig: newRig(t, filepath.Join(pool, "builds")), pool: pool}
	r.config.Blobs = blob.Folder(t.TempDir())
	r.config.BootSnapshots = r.newWorker()
	return r
}

// newWorker returns the images of a worker that has fetched none yet.
func (r packRig) newWorker() *bootsnapshot.Store {
	dir, err := os.MkdirTemp(r.pool, "")
	must(r.t, err)
	store, err := bootsnapshot.Open(bootsnapshot.Config{TemplatesDir: dir, Blobs: r.config.Blobs})
	must(r.t, err)
	return store
}

// step returns the result of a step that writes noise over a range of parent's image. The zero parent is scratch.
func (r packRig) step(parent steps.Result, offset, length int) steps.Result {
	id := rand.Text()
	result := steps.Result{
		Image: filepath.Join(r.pool, id), Template: parent.Template,
		Lineage: append([]steps.LayerID{steps.LayerID(id)}, parent.Lineage...),
	}
	if parent.Image != "" {
		must(r.t, disk.Clone(parent.Image, result.Image))
	}
	noise := make([]byte, length)
	rand.Read(noise)
	must(r.t, disktest.Write(result.Image, int64(offset), noise), os.Truncate(result.Image, imageBytes))
	return result
}

// release publishes a result, and checks that another worker gets the same image.
func (r packRig) release(result steps.Result, request engine.CreateBuild) (release workerapi.Release) {
	b := r.createIn("org", request)
	manifest, err := b.publish(result)
	must(r.t, err, r.CancelBuild(r.t.Context(), b.spec.ID))
	<-r.results
	release.Manifest, release.Digest, err = engine.ParseManifest(manifest)
	must(r.t, err)
	fetched, err := r.newWorker().Image(r.t.Context(), release)
	must(r.t, err)
	got, gotErr := os.ReadFile(fetched)
	want, wantErr := os.ReadFile(result.Image)
	must(r.t, gotErr, wantErr, os.Remove(fetched))
	if !bytes.Equal(got, want) {
		r.t.Fatalf("another worker gets other bytes from %+v", release.Manifest)
	}
	return release
}

func (r packRig) from(template workerapi.Release) steps.Result {
	image, err := r.config.BootSnapshots.Image(r.t.Context(), template)
	must(r.t, err)
	return steps.Result{Image: image, Template: &template}
}

func TestABuildStoresOnlyWhatItsRelativesLack(t *testing.T) {
	r := newPackRig(t)
	var cached engine.CreateBuild
	expect := func(what string, release workerapi.Release, ownKiB int64, parents ...engine.Rootfs) {
		t.Helper()
		if m := release.Manifest; m.Rootfs.Size/kib != ownKiB || !slices.Equal(m.Parents, parents) {
			t.Errorf("%s has %d KiB after %v, want %d after %v", what, m.Rootfs.Size/kib, m.Parents, ownKiB, parents)
		}
	}
	base := r.release(r.step(steps.Result{}, 0, 1024*kib), cached)
	expect("a first image", base, 1024)
	expect("a template with no further step", r.release(r.from(base), cached), 1024)

	installed := r.step(r.from(base), 1024*kib, 512*kib)
	first := r.release(r.step(installed, 2048*kib, 8*kib), cached)
	expect("a first build", first, 520, base.Manifest.Rootfs)
	for range 3 {
		copied := r.step(installed, 2048*kib, 8*kib)
		rebuilt := r.release(copied, cached)
		expect("a rebuild", rebuilt, 8, first.Manifest.Chain()...)
		if again := r.release(copied, cached); again.Digest != rebuilt.Digest {
			t.Error("an unchanged build has another digest")
		}
	}
	expect("a build without the cache", r.release(r.step(installed, 2048*kib, 8*kib), engine.CreateBuild{NoCache: true}),
		520, base.Manifest.Rootfs)
	expect("a build that replaces most of its relatives", r.release(r.step(installed, 0, 2048*kib), cached), 2048)

	last := r.release(r.step(r.from(base), 0, 4*kib), cached)
	twin := r.release(r.step(r.from(base), 0, 4*kib), cached)
	expect("a small change to a template", twin, 4, base.Manifest.Rootfs)
	must(t, blob.DeleteRootfs(t.Context(), r.config.Blobs, last.Manifest.Rootfs.Digest))
	if _, err := r.newWorker().Image(t.Context(), last); err == nil {
		t.Error("a release whose difference is gone was fetched")
	}
}

func TestEqualDifferencesFromOtherParentsAreOtherImages(t *testing.T) {
	r := newPackRig(t)
	var digests []engine.Digest
	for range 2 {
		parent := r.release(r.step(steps.Result{}, 0, 64*kib), engine.CreateBuild{})
		child := r.release(r.step(r.from(parent), 0, 0), engine.CreateBuild{})
		digests = append(digests, child.Manifest.Rootfs.Digest)
	}
	if digests[0] == digests[1] {
		t.Errorf("both have the digest %s", digests[0])
	}
}

func TestAChainOfTemplatesStaysWithinItsLimit(t *testing.T) {
	r := newPackRig(t)
	release := r.release(r.step(steps.Result{}, 0, 256*kib), engine.CreateBuild{})
	for generation := 1; generation <= engine.MaxParents+2; generation++ {
		release = r.release(r.step(r.from(release), 0, 4*kib), engine.CreateBuild{})
		if got, want := len(release.Manifest.Parents), generation%(engine.MaxParents+1); got != want {
			t.Errorf("generation %d has %d parents, want %d", generation, got, want)
		}
	}
}

func TestAnyHistoryOfBuildsAndPrunesGivesWholeReleases(t *testing.T) {
	must(t, flag.Set("rapid.checks", "8"))
	r := newPackRig(t)
	rapid.Check(t, func(t *rapid.T) {
		results := []steps.Result{r.step(steps.Result{}, 0, 1024*kib)}
		for range 6 {
			result := rapid.SampledFrom(results).Draw(t, "cached step")
			for range rapid.IntRange(0, 2).Draw(t, "new steps") {
				result = r.step(result, rapid.IntRange(0, 2048*kib).Draw(t, "offset"), rapid.IntRange(0, 300*kib).Draw(t, "length"))
				results = append(results, result)
			}
			if chain := r.release(result, engine.CreateBuild{}).Manifest.Chain(); rapid.Bool().Draw(t, "prune") {
				must(r.t, blob.DeleteRootfs(r.t.Context(), r.config.Blobs, rapid.SampledFrom(chain).Draw(t, "pruned").Digest))
			}
		}
	})
}
