package image

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/klauspost/compress/zstd"
	"pgregory.net/rapid"

	"example.com/space/e2e/imagetest"
	"example.com/space/engine"
)

func importAll(t *testing.T, content []byte) (engine.Digest, [][]byte, error) {
	dir := t.TempDir()
	path := filepath.Join(dir, "archive")
	check(os.WriteFile(path, content, 0o600))
	found, err := OpenArchive(t.Context(), path, dir)
	tars, err := readLayers(t, found, err)
	return found.ID, tars, err
}

func gzipped(content []byte) []byte {
	var buffer bytes.Buffer
	writer := gzip.NewWriter(&buffer)
	must(writer.Write(content))
	check(writer.Close())
	return buffer.Bytes()
}

func file[T string | []byte](name string, content T) imagetest.Entry {
	return imagetest.File(name, 0o644, string(content))
}

// savedByHand is a docker save of plain layers, which the entries must supply as 1/layer.tar and 2/layer.tar.
func savedByHand(t *testing.T, image v1.Image, entries ...imagetest.Entry) []byte {
	config := must(image.ConfigName()).Hex + ".json"
	return imagetest.Tar(t, append(entries, file(config, must(image.RawConfigFile())), file("repositories", "{}"),
		file("./manifest.json", fmt.Sprintf(`[{"Config": %q, "Layers": ["1/layer.tar", "2/layer.tar"]}]`, config)))...)
}

func TestEveryFormOfArchive(t *testing.T) {
	a := tarOf(t, "a")
	image := imageOf(t, "amd64", a, a)
	id, blob := engine.Digest(must(image.ConfigName()).String()), blobName(engine.DigestOf(a))
	rootfs := imagetest.Tar(t, imagetest.Dir("etc"), file("manifest.json", `{"name": "a web app's"}`))
	encoder := must(zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1)))
	for name, c := range map[string]struct {
		content []byte
		id      engine.Digest
		layers  [][]byte
	}{
		"saved with two tags": {imagetest.Saved(t, map[string]v1.Image{"app:1": image, "app:2": image}), id, [][]byte{a, a}},
		"saved with a link":   {savedByHand(t, image, imagetest.Symlink("2/layer.tar", "../1/layer.tar"), file("1/layer.tar", a)), id, [][]byte{a, a}},
		"saved by id in Docker 25": {imagetest.Tar(t,
			file("oci-layout", "{}"), file("index.json", `{"manifests": null}`), file(blob, a), file(blobName(id), must(image.RawConfigFile())),
			file("manifest.json", fmt.Sprintf(`[{"Config": %q, "Layers": [%q, %[2]q]}]`, blobName(id), blob))), id, [][]byte{a, a}},
		"OCI":        {imagetest.OCIArchive(t, image, image), id, [][]byte{a, a}},
		"nested OCI": {imagetest.OCIArchive(t, imagetest.Index(t, imageOf(t, "arm64", a), image)), id, [][]byte{a, a}},
		"rootfs":     {rootfs, engine.DigestOf(rootfs), [][]byte{rootfs}},
	} {
		for _, content := range [][]byte{c.content, gzipped(c.content), encoder.EncodeAll(c.content, nil)} {
			if id, layers, err := importAll(t, content); err != nil || id != c.id || !slices.EqualFunc(layers, c.layers, bytes.Equal) {
				t.Errorf("%s: got %s with %d layers and %v, want %s", name, id, len(layers), err, c.id)
			}
		}
	}
}

func TestBadArchivesNameTheirFault(t *testing.T) {
	a, b := tarOf(t, "a"), tarOf(t, "b")
	image, other := imageOf(t, "amd64", a, a), imageOf(t, "amd64", b)
	onHost := filepath.Join(t.TempDir(), "layer.tar")
	check(os.WriteFile(onHost, a, 0o600))
	first, zipped := file("1/layer.tar", a), gzipped(a)
	for _, c := range []struct {
		content []byte
		says    string
	}{
		{nil, "holds no files"},
		{[]byte("FROM scratch\n"), "not a tar"},
		{a[:512], "cut short"},
		{zipped[:len(zipped)-4], "cut short"},
		{imagetest.Saved(t, map[string]v1.Image{"app:1": image, "other:1": other}), "other:1"},
		{imagetest.OCIArchive(t, image, other), "several images"},
		{imagetest.OCIArchive(t, imageOf(t, "arm64", a)), "linux/arm64"},
		{imagetest.Tar(t, file("oci-layout", "{}")), "no usable index.json"},
		{savedByHand(t, image, first, file("2/layer.tar", b)), "is corrupt"},
		{savedByHand(t, image, first), "does not hold it"},
		{savedByHand(t, image, first, imagetest.Symlink("2/layer.tar", onHost)), "does not hold it"},
		{savedByHand(t, image, first, imagetest.Symlink("2/layer.tar", "../../../../../../.."+onHost)), "does not hold it"},
		{savedByHand(t, image, first, imagetest.Symlink("2/layer.tar", "layer.tar")), "does not hold it"},
	} {
		_, _, err := importAll(t, c.content)
		expectError(t, err, engine.CodeInvalidRequest, c.says)
	}
}

func TestDamageNeverPassesForTheImage(t *testing.T) {
	a, b := tarOf(t, "a"), tarOf(t, "b")
	image := imageOf(t, "amd64", a, b)
	id := engine.Digest(must(image.ConfigName()).String())
	forms := [][]byte{imagetest.OCIArchive(t, image), savedByHand(t, image, file("1/layer.tar", a), file("2/layer.tar", b))}
	rapid.Check(t, func(r *rapid.T) {
		damaged := slices.Clone(forms[rapid.IntRange(0, len(forms)-1).Draw(r, "form")])
		damaged[rapid.IntRange(0, len(damaged)-1).Draw(r, "at")] ^= rapid.ByteRange(1, 255).Draw(r, "bits")
		gotID, layers, err := importAll(t, damaged)
		if err == nil && (gotID != id || !slices.EqualFunc(layers, [][]byte{a, b}, bytes.Equal)) || err != nil && engine.CodeOf(err) != engine.CodeInvalidRequest {
			r.Fatalf("got %s with %d layers, and %v", gotID, len(layers), err)
		}
	})
}
