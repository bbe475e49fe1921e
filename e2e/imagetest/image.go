// Package imagetest makes container images, and serves them from a real registry, for the engine's tests and the
// end-to-end suite. Its functions fail the test rather than return errors.
package imagetest

import (
	"archive/tar"
	"bytes"
	"io"
	"os"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Entry is one entry of a tar.
type Entry struct {
	tar.Header
	Content string
}

// File is a regular file that root owns.
func File(name string, mode int64, content string) Entry {
	return Entry{Header: tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: mode, Size: int64(len(content))}, Content: content}
}

// Dir is a folder that root owns.
func Dir(name string) Entry {
	return Entry{Header: tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: 0o755}}
}

// Symlink is a symbolic link.
func Symlink(name, target string) Entry {
	return Entry{Header: tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target, Mode: 0o777}}
}

// Tar returns an archive of the entries, in order.
func Tar(t testing.TB, entries ...Entry) []byte {
	t.Helper()
	var buffer bytes.Buffer
	writer := tar.NewWriter(&buffer)
	for _, entry := range entries {
		check(t, writer.WriteHeader(&entry.Header))
		_, err := io.WriteString(writer, entry.Content)
		check(t, err)
	}
	check(t, writer.Close())
	return buffer.Bytes()
}

// Layer compresses a tar, by default with gzip.
func Layer(t testing.TB, content []byte, options ...tarball.LayerOption) v1.Layer {
	t.Helper()
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil }
	layer, err := tarball.LayerFromOpener(open, append(options, tarball.WithCompressedCaching)...)
	check(t, err)
	return layer
}

// Image returns a Linux image with Docker's media types.
func Image(t testing.TB, architecture string, config v1.Config, layers ...v1.Layer) v1.Image {
	t.Helper()
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: architecture, Config: config, RootFS: v1.RootFS{Type: "layers"}})
	check(t, err)
	image, err = mutate.AppendLayers(image, layers...)
	check(t, err)
	return image
}

// Index lists an attestation, as BuildKit adds, and then the images, each for its platform.
func Index(t testing.TB, images ...v1.Image) v1.ImageIndex {
	t.Helper()
	entries := []mutate.IndexAddendum{{Add: Image(t, "unknown", v1.Config{}), Descriptor: v1.Descriptor{
		Platform:    &v1.Platform{OS: "unknown", Architecture: "unknown"},
		Annotations: map[string]string{"vnd.docker.reference.type": "attestation-manifest"},
	}}}
	for _, image := range images {
		config, err := image.ConfigFile()
		check(t, err)
		entries = append(entries, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: config.Platform()}})
	}
	return mutate.AppendManifests(empty.Index, entries...)
}

// Saved is the archive that docker save wrote before Docker 25, of images by their tags.
func Saved(t testing.TB, images map[string]v1.Image) []byte {
	t.Helper()
	tagged := map[name.Reference]v1.Image{}
	for text, image := range images {
		tag, err := name.NewTag(text)
		check(t, err)
		tagged[tag] = image
	}
	var buffer bytes.Buffer
	check(t, tarball.MultiRefWrite(tagged, &buffer))
	return buffer.Bytes()
}

// OCIArchive has the images and indexes in its index.json.
func OCIArchive(t testing.TB, contents ...mutate.Appendable) []byte {
	t.Helper()
	var index v1.ImageIndex = empty.Index
	for _, content := range contents {
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: content})
	}
	dir := t.TempDir()
	_, err := layout.Write(dir, index)
	check(t, err)
	var buffer bytes.Buffer
	writer := tar.NewWriter(&buffer)
	check(t, writer.AddFS(os.DirFS(dir)))
	check(t, writer.Close())
	return buffer.Bytes()
}
