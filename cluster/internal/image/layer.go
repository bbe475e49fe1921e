package image

import (
	"archive/tar"
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// The files of a layer's entry in the cache.
const (
	layerFile  = "layer.tar"
	digestFile = "digest"
)

// layer is a v1.Layer that is never compressed: a node on the same host would only have to undo that.
type layer struct {
	path   string
	digest v1.Hash
}

func openLayer(dir string) (layer, error) {
	text, err := os.ReadFile(filepath.Join(dir, digestFile))
	if err != nil {
		return layer{}, err
	}
	digest, err := v1.NewHash(string(text))
	return layer{path: filepath.Join(dir, layerFile), digest: digest}, err
}

func (l layer) Digest() (v1.Hash, error)             { return l.digest, nil }
func (l layer) DiffID() (v1.Hash, error)             { return l.digest, nil }
func (l layer) Compressed() (io.ReadCloser, error)   { return os.Open(l.path) }
func (l layer) Uncompressed() (io.ReadCloser, error) { return os.Open(l.path) }
func (l layer) MediaType() (types.MediaType, error)  { return types.DockerUncompressedLayer, nil }

func (l layer) Size() (int64, error) {
	info, err := os.Stat(l.path)
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

func writeLayer(dir string, fill func(*tar.Writer) error) error {
	file, err := os.Create(filepath.Join(dir, layerFile))
	if err != nil {
		return err
	}
	hash := sha256.New()
	buffered := bufio.NewWriterSize(io.MultiWriter(file, hash), 1<<20)
	archive := tar.NewWriter(buffered)
	if err := errors.Join(fill(archive), archive.Close(), buffered.Flush(), file.Close()); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, digestFile), []byte("sha256:"+hex.EncodeToString(hash.Sum(nil))), 0o644)
}

// addTree adds the files below dir as root's, less hidden ones. Only their names and content reach the layer.
func addTree(out *tar.Writer, dir, prefix string) error {
	return fs.WalkDir(os.DirFS(dir), ".", func(name string, file fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case file.IsDir() && name != "." && strings.HasPrefix(name, "."):
			return fs.SkipDir
		case file.IsDir():
			return addFolder(out, path.Join(prefix, name))
		case file.Type() == fs.ModeSymlink:
			target, err := os.Readlink(filepath.Join(dir, name))
			if err != nil {
				return err
			}
			return out.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: path.Join(prefix, name), Linkname: target, Mode: 0o777})
		default:
			return addFile(out, filepath.Join(dir, name), path.Join(prefix, name))
		}
	})
}

func addFolder(out *tar.Writer, name string) error {
	return out.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: 0o755})
}

func addFile(out *tar.Writer, source, name string) error {
	file, err := os.Open(source)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	header := tar.Header{Name: name, Size: info.Size(), Mode: 0o644}
	if info.Mode()&0o100 != 0 {
		header.Mode = 0o755
	}
	if err := out.WriteHeader(&header); err != nil {
		return err
	}
	_, err = io.Copy(out, file)
	return err
}
