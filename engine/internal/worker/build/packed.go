package build

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"example.com/space/engine"
	"example.com/space/engine/internal/worker/build/steps"
	"example.com/space/engine/lib/durable"
)

// A packed image has its record in an extended attribute, so that a record cannot outlive the bytes that it describes.
const (
	packedAttribute = "user.space.packed"
	packedFormat    = 1
	maxRecordBytes  = 4 << 10
)

// packedImage is an image in the pool, with the form in which a build put it in the blob store.
type packedImage struct {
	path string
	// Layer is the step result that the image holds.
	Layer steps.LayerID `json:"layer"`
	// Chain is as in engine.Manifest. A prune may have deleted it since.
	Chain []engine.Rootfs `json:"chain"`
}

// manifest returns that of a release with this image.
func (p packedImage) manifest(config engine.ImageConfig) engine.Manifest {
	last := len(p.Chain) - 1
	manifest := engine.Manifest{
		FormatVersion: engine.WholeImageFormat, Architecture: engine.Architecture, Rootfs: p.Chain[last], Config: config,
	}
	if last > 0 {
		manifest.FormatVersion, manifest.Parents = engine.ManifestFormat, p.Chain[:last]
	}
	return manifest
}

// packedIndex is a folder of hard links. Each is named after a step result, and leads to a packed image that was built
// from that result, or is that result. A build looks there for an image that shares most of its blocks.
type packedIndex string

// get returns an image that stays valid if its entry is evicted, through a link in scratchDir.
func (x packedIndex) get(layer steps.LayerID, scratchDir string) (packedImage, error) {
	path, record := filepath.Join(scratchDir, rand.Text()), make([]byte, maxRecordBytes)
	if err := os.Link(filepath.Join(string(x), string(layer)), path); err != nil {
		return packedImage{}, err
	}
	size, err := unix.Getxattr(path, packedAttribute, record)
	if err != nil {
		return packedImage{}, os.NewSyscallError("getxattr", err)
	}
	image, err := durable.DecodeRecord[packedImage]("a packed image's record", record[:size], packedFormat)
	image.path = path
	return image, errors.Join(err, touch(path))
}

// put makes the image the entry of those step results.
func (x packedIndex) put(image packedImage, layers []steps.LayerID, scratchDir string) error {
	record, err := durable.EncodeRecord(packedFormat, image)
	// The sync comes first, so that a power cut cannot leave the record on other bytes.
	if err := errors.Join(err, durable.Sync(image.path)); err != nil {
		return err
	}
	if err := unix.Setxattr(image.path, packedAttribute, record, 0); err != nil {
		return os.NewSyscallError("setxattr", err)
	}
	for _, layer := range layers {
		staged := filepath.Join(scratchDir, rand.Text())
		if err := errors.Join(os.Link(image.path, staged), os.Rename(staged, filepath.Join(string(x), string(layer)))); err != nil {
			return err
		}
	}
	return nil
}
