package image

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"example.com/space/engine"
)

const importing = "import the archive"

// OpenArchive reads the output of docker save, an OCI archive, or the tar of a root filesystem, each compressed or not.
// The image's layers need the archive and scratchDir, which are the caller's to remove.
func OpenArchive(ctx context.Context, path, scratchDir string) (found Image, err error) {
	file, err := openTar(ctx, path, scratchDir)
	if err == nil {
		found, err = archive{file}.image(ctx)
	}
	if err != nil {
		return Image{}, failure(ctx, importing, err)
	}
	return found, nil
}

type archive struct{ *tarFile }

// savedImage is an entry of docker save's manifest.json.
type savedImage struct {
	Config   string
	RepoTags []string
	Layers   []string
}

func (a archive) image(ctx context.Context) (Image, error) {
	var index manifest
	var saved []savedImage
	_, isLayout := a.find("oci-layout")
	_, hasRepositories := a.find("repositories")
	switch {
	case isLayout && a.decode("index.json", &index) && len(index.Manifests) > 0:
		return a.fromLayout(ctx, index)
	case a.decode("manifest.json", &saved) && len(saved) > 0 && saved[0].Config != "":
		return a.fromSaved(saved)
	case isLayout || hasRepositories:
		return Image{}, invalid("it has no usable index.json or manifest.json: save the image again with a current tool")
	default:
		return a.fromRootfs(ctx)
	}
}

// decode reports whether a member exists, and is JSON of that form. A root filesystem may have an unrelated file of
// that name.
func (a archive) decode(name string, into any) bool {
	content, err := a.document(name, name)
	return err == nil && json.Unmarshal(content, into) == nil
}

func severalImages(names []string) error {
	return invalid("it holds several images (%.300q): save only the one that you want", strings.Join(names, ", "))
}

func (a archive) fromLayout(ctx context.Context, index manifest) (Image, error) {
	candidates, err := index.candidates()
	if err != nil {
		return Image{}, err
	}
	if slices.ContainsFunc(candidates, func(d descriptor) bool { return d.Digest != candidates[0].Digest }) {
		var names []string
		for _, d := range candidates {
			names = append(names, cmp.Or(d.Annotations["io.containerd.image.name"],
				d.Annotations["org.opencontainers.image.ref.name"], string(d.Digest)))
		}
		return Image{}, severalImages(names)
	}
	plan, err := followEntry(ctx, a, candidates[0], 0)
	if err != nil {
		return Image{}, err
	}
	var names []string
	for _, layer := range plan.layers {
		names = append(names, blobName(layer.Digest))
	}
	return a.withLayers(plan.configuration, names)
}

func blobName(digest engine.Digest) string { return "blobs/sha256/" + digest.Hex() }

// digestInName returns the digest that an archive's member is named by, if it is.
func digestInName(name string) (digest engine.Digest, named bool) {
	digest = engine.Digest("sha256:" + strings.TrimSuffix(strings.TrimPrefix(path.Base(name), "sha256:"), ".json"))
	return digest, digest.Valid()
}

func (a archive) manifest(_ context.Context, d descriptor) ([]byte, error) {
	return a.checkedDocument("manifest", blobName(d.Digest))
}

func (a archive) config(_ context.Context, d descriptor) ([]byte, error) {
	return a.checkedDocument("configuration", blobName(d.Digest))
}

func (a archive) checkedDocument(what, name string) ([]byte, error) {
	content, err := a.document(what, name)
	if digest, named := digestInName(name); err == nil && named && engine.DigestOf(content) != digest {
		return nil, corrupt("its "+what, errMismatch)
	}
	return content, err
}

func (a archive) fromSaved(saved []savedImage) (Image, error) {
	if slices.ContainsFunc(saved, func(s savedImage) bool { return s.Config != saved[0].Config }) {
		var names []string
		for _, s := range saved {
			names = append(names, cmp.Or(strings.Join(s.RepoTags, " or "), s.Config))
		}
		return Image{}, severalImages(names)
	}
	document, err := a.checkedDocument("configuration", saved[0].Config)
	if err != nil {
		return Image{}, err
	}
	config, err := parseConfiguration(document, len(saved[0].Layers))
	if err != nil {
		return Image{}, err
	}
	return a.withLayers(config, saved[0].Layers)
}

func (a archive) withLayers(config configuration, names []string) (Image, error) {
	found := config.image()
	for i, name := range names {
		m, err := a.require(name)
		if err != nil {
			return Image{}, err
		}
		diffID := config.RootFS.DiffIDs[i]
		layer := a.layer(shortName(diffID), m, diffID)
		open := layer.Open
		// Checked first, so that damage is reported as such, and not as whatever it does to the tar.
		layer.Open = func(ctx context.Context, progress func(engine.Transfer)) (io.ReadCloser, error) {
			if err := a.check(ctx, name, m, layer.Name, diffID); err != nil {
				return nil, err
			}
			return open(ctx, progress)
		}
		found.Layers = append(found.Layers, layer)
	}
	return found, nil
}

// check compares a layer with the digest in its name, or else with its diff id.
func (a archive) check(ctx context.Context, name string, m member, layerName string, diffID engine.Digest) error {
	if want, named := digestInName(name); named {
		digest, err := a.digest(ctx, m)
		if err == nil && digest != want {
			return corrupt("layer "+layerName, errMismatch)
		}
		return err
	}
	content, err := a.layer(layerName, m, diffID).Open(ctx, nil)
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = io.Copy(io.Discard, content)
	return err
}

func (a archive) digest(ctx context.Context, m member) (engine.Digest, error) {
	file, err := os.Open(a.path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return digestOfStream(ctx, m.in(file))
}

func (a archive) fromRootfs(ctx context.Context) (Image, error) {
	whole := member{size: a.size}
	digest, err := a.digest(ctx, whole)
	return Image{ID: digest, Layers: []Layer{a.layer("rootfs", whole, digest)}}, err
}

func (a archive) layer(name string, m member, diffID engine.Digest) Layer {
	return Layer{Name: name, Open: func(ctx context.Context, progress func(engine.Transfer)) (io.ReadCloser, error) {
		file, err := os.Open(a.path)
		if err != nil {
			return nil, failure(ctx, importing, err)
		}
		transfer, reported := engine.Transfer{Name: name, Total: m.size}, time.Now()
		count := func(n int) {
			transfer.Bytes += int64(n)
			if progress != nil && n > 0 && (transfer.Bytes == transfer.Total || time.Since(reported) > progressInterval) {
				progress(transfer)
				reported = time.Now()
			}
		}
		return openLayer(ctx, name, diffID, meter{ctx: ctx, from: m.in(file), count: count}, file)
	}}
}
