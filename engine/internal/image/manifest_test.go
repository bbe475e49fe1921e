package image

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/types"

	"example.com/space/e2e/imagetest"
	"example.com/space/engine"
)

func indexOf(entries ...descriptor) []byte {
	return must(json.Marshal(manifest{SchemaVersion: 2, Manifests: entries}))
}

func TestEntriesOfAnIndexThatAreNoImagesArePassedOver(t *testing.T) {
	a := tarOf(t, "a")
	image := imageOf(t, "amd64", a)
	document, config := must(image.RawManifest()), must(image.RawConfigFile())
	// Some tools repeat the configuration's type as an image's artifact type.
	wanted := descriptor{MediaType: types.OCIManifestSchema1, ArtifactType: types.OCIConfigJSON, Digest: engine.DigestOf(document)}
	for name, other := range map[string]descriptor{
		"an unknown type": {MediaType: "application/xml", Digest: engine.DigestOf([]byte("<a/>"))},
		"an artifact":     {MediaType: types.OCIManifestSchema1, ArtifactType: "application/spdx+json", Digest: engine.DigestOf([]byte("{}"))},
	} {
		t.Run(name, func(t *testing.T) {
			registry, puller := newMock(t, image)
			registry.files[mockManifest], registry.files["/v2/app/manifests/"+string(wanted.Digest)] = indexOf(other, wanted), document
			expectPull(t, puller, mockImage, true, a)

			_, layers, err := importAll(t, imagetest.Tar(t, file("oci-layout", "{}"), file("index.json", indexOf(other, wanted)),
				file(blobName(wanted.Digest), document), file(blobName(engine.DigestOf(config)), config),
				file("blobs/sha256/"+must(image.Manifest()).Layers[0].Digest.Hex, registry.files[layerPath(image, 0)])))
			if err != nil || !slices.EqualFunc(layers, [][]byte{a}, bytes.Equal) {
				t.Errorf("the archive gave %d layers and %v", len(layers), err)
			}

			registry.files[mockManifest] = indexOf(other)
			_, err = puller.Resolve(t.Context(), mockImage, true)
			expectError(t, err, engine.CodeInvalidRequest, "not a container image")
		})
	}
}

func TestAnUnknownTypeOfRootFilesystemIsRefused(t *testing.T) {
	_, err := parseConfiguration(fmt.Appendf(nil, `{"rootfs": {"type": "blocks", "diff_ids": ["sha256:%s"]}}`, strings.Repeat("0", 64)), 1)
	expectError(t, err, engine.CodeInvalidRequest, `"blocks"`)
}
