package image

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"example.com/space/cluster/internal/assets/entry"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func imageOf(t *testing.T, content string, modified time.Time) Image {
	tree, dir := t.TempDir(), t.TempDir()
	file := filepath.Join(tree, "program")
	check(t, errors.Join(os.WriteFile(file, []byte(content), 0o700), os.Chtimes(file, modified, modified)))
	check(t, writeLayer(dir, func(out *tar.Writer) error { return addTree(out, tree, "opt") }))
	layer, err := openLayer(dir)
	check(t, err)
	image, err := fromLayers([]v1.Layer{layer})
	check(t, err)
	return image
}

func TestTheTagFollowsTheContent(t *testing.T) {
	first, same, other := imageOf(t, "a", time.Now()), imageOf(t, "a", time.Unix(1, 0)), imageOf(t, "b", time.Now())
	if first.Tag != same.Tag || first.Tag == other.Tag {
		t.Errorf("tags: %s, %s, %s", first.Tag, same.Tag, other.Tag)
	}
}

func TestTheArchiveAndThePushHoldTheSameImage(t *testing.T) {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	t.Setenv("HOME", t.TempDir())
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	image := imageOf(t, "a", time.Now())
	reference, err := image.Push(t.Context(), server.Listener.Addr().String()+"/team/space")
	check(t, err)
	digest, err := name.NewDigest(reference)
	check(t, err)
	pushed, err := remote.Image(digest)
	check(t, err)
	check(t, validate.Image(pushed))

	var archive bytes.Buffer
	check(t, image.WriteArchive(&archive))
	tag, err := name.NewTag(image.Tag)
	check(t, err)
	loaded, err := tarball.Image(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil }, &tag)
	check(t, err)
	if !image.sameAs(pushed) || !image.sameAs(loaded) {
		t.Error("the images differ")
	}
}

func TestARepositoryNeedsItsHost(t *testing.T) {
	for _, repository := range []string{"space", "team/space", "registry.example", "https://registry.example/space",
		"registry.example/space:1", "registry.example/Space"} {
		if CheckRepository(repository) == nil {
			t.Errorf("%s was accepted", repository)
		}
	}
}

func TestOldLayersAreDropped(t *testing.T) {
	store := entry.Store{Dir: t.TempDir()}
	check(t, os.MkdirAll(store.PrivatePath("work"), 0o700))
	for i, key := range []entry.Key{"kernel-a", "image-root-a", "image-spaced-c", "image-spaced-a", "image-spaced-b"} {
		check(t, errors.Join(os.Mkdir(store.Path(key), 0o755), os.Chtimes(store.Path(key), time.Time{}, time.Unix(int64(i+1), 0))))
	}
	dropOldLayers(store, "image-spaced")
	left, err := filepath.Glob(filepath.Join(store.Dir, "*-*"))
	check(t, err)
	if got := strings.ReplaceAll(strings.Join(left, " "), store.Dir+"/", ""); got != "image-root-a image-spaced-a image-spaced-b kernel-a" {
		t.Errorf("left: %s", got)
	}
}
