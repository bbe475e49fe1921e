package imagetar

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"runtime"
	"sync/atomic"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/klauspost/compress/gzip"
	"golang.org/x/sync/errgroup"

	"example.com/space/cli/internal/registry"
	"example.com/space/engine"
)

// Pushed is the result of a push.
type Pushed struct {
	Digest engine.Digest `json:"digest"`
	Layers int           `json:"layers"`
	// Size is that of all compressed layers, and Sent that of those that the registry lacked.
	Size int64 `json:"size"`
	Sent int64 `json:"sent"`
}

type push struct {
	to   *registry.Tag
	tree *tree
	// earlier has the layers of the image that the tag points to, by their uncompressed digests.
	earlier map[v1.Hash]v1.Descriptor
	sent    atomic.Int64
}

// Push writes a template to a registry. It calls export for the files once the registry has answered.
func Push(ctx context.Context, to *registry.Tag, template engine.Template, export func() (io.ReadCloser, error)) (Pushed, error) {
	p := &push{to: to}
	if err := p.findEarlierLayers(ctx); err != nil {
		return Pushed{}, err
	}
	spool, err := newSpool(os.TempDir())
	if err != nil {
		return Pushed{}, err
	}
	defer spool.Close()
	rootfs, err := export()
	if err != nil {
		return Pushed{}, err
	}
	defer rootfs.Close()
	if _, err := io.Copy(spool, rootfs); err != nil {
		return Pushed{}, err
	}
	if p.tree, err = readTree(spool, template); err != nil {
		return Pushed{}, err
	}

	parts := p.tree.split(template.Manifest.Config.Workdir)
	layers, diffIDs := make([]v1.Descriptor, len(parts)), make([]v1.Hash, len(parts))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(min(max(runtime.NumCPU(), 4), 8))
	for i, part := range parts {
		group.Go(func() (err error) {
			layers[i], diffIDs[i], err = p.pushLayer(groupCtx, part)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return Pushed{}, err
	}
	config, err := p.pushConfig(ctx, template, diffIDs)
	if err != nil {
		return Pushed{}, err
	}
	pushed := Pushed{Layers: len(layers), Sent: p.sent.Load()}
	for _, layer := range layers {
		pushed.Size += layer.Size
	}
	pushed.Digest, err = to.SetManifest(ctx, config, layers)
	return pushed, err
}

// findEarlierLayers saves compressing a layer only to learn that the registry has it.
func (p *push) findEarlierLayers(ctx context.Context) error {
	const maxConfigBytes = 8 << 20
	manifest, err := p.to.Manifest(ctx)
	if errors.Is(err, fs.ErrNotExist) || err == nil && manifest.Config.MediaType != types.OCIConfigJSON {
		return nil
	} else if err != nil {
		return err
	}
	content, err := p.to.Get(ctx, manifest.Config.Digest)
	if err != nil {
		return nil
	}
	defer content.Close()
	config, err := v1.ParseConfigFile(io.LimitReader(content, maxConfigBytes))
	p.earlier = map[v1.Hash]v1.Descriptor{}
	for i := 0; err == nil && i < min(len(manifest.Layers), len(config.RootFS.DiffIDs)); i++ {
		p.earlier[config.RootFS.DiffIDs[i]] = manifest.Layers[i]
	}
	return nil
}

func hashOf(digest engine.Digest) v1.Hash { return v1.Hash{Algorithm: "sha256", Hex: digest.Hex()} }

func (p *push) pushLayer(ctx context.Context, entries []entry) (layer v1.Descriptor, diffID v1.Hash, err error) {
	sum := sha256.New()
	if err := errors.Join(ctx.Err(), p.tree.writeLayer(sum, entries)); err != nil {
		return layer, diffID, err
	}
	diffID = hashOf(engine.DigestFromSum(sum.Sum(nil)))
	if layer, found := p.earlier[diffID]; found {
		return layer, diffID, nil
	}
	spool, err := newSpool(os.TempDir())
	if err != nil {
		return layer, diffID, err
	}
	defer spool.Close()
	sum.Reset()
	compressed := gzip.NewWriter(io.MultiWriter(spool, sum))
	if err := errors.Join(p.tree.writeLayer(compressed, entries), compressed.Close()); err != nil {
		return layer, diffID, err
	}
	size, _ := spool.Seek(0, io.SeekCurrent) // it cannot fail
	layer = v1.Descriptor{MediaType: types.OCILayer, Digest: hashOf(engine.DigestFromSum(sum.Sum(nil))), Size: size}
	return layer, diffID, p.to.Put(ctx, layer, func() (io.ReadCloser, error) {
		p.sent.Add(size)
		return io.NopCloser(io.NewSectionReader(spool, 0, size)), nil
	})
}

func (p *push) pushConfig(ctx context.Context, template engine.Template, diffIDs []v1.Hash) (v1.Descriptor, error) {
	config, from := configFile(template, diffIDs...), template.Manifest.Config
	config.Template = engine.TemplateSettings{Resources: from.Resources, Network: from.Network}
	if from.Start != nil {
		config.Template.Start, config.Template.Ready = from.Start.Command, from.Start.Ready
	}
	text, err := json.Marshal(config)
	if err != nil {
		return v1.Descriptor{}, err
	}
	descriptor := v1.Descriptor{MediaType: types.OCIConfigJSON, Digest: hashOf(engine.DigestOf(text)), Size: int64(len(text))}
	return descriptor, p.to.Put(ctx, descriptor, func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(text)), nil })
}
