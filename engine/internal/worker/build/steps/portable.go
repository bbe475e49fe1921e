package steps

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"example.com/space/engine"
	"example.com/space/engine/internal/worker/delta"
	"example.com/space/engine/lib/durable"
)

// An exported cache is an index, and for each step the blocks that it changed.
//
// Anyone who may build can write an index, so its keys and ids are believed only by the build that imports it. The worker's
// own cache knows an imported result by a hash of its blocks.
const (
	indexFormat   = 1
	maxIndexBytes = 1 << 20
)

type cacheIndex struct {
	// Results has each after its base.
	Results []packedResult `json:"results"`
}

type packedResult struct {
	Key key     `json:"key"`
	ID  LayerID `json:"id"`
	// Base is the result or the template that Image is a difference from, if any.
	Base  LayerID     `json:"base,omitempty"`
	Image delta.Image `json:"image"`

	// base is set in an imported result whose Base is another.
	base *packedResult
	// localID is its id in the worker's cache.
	localID LayerID
}

// importedCache has the results of one index by their keys.
type importedCache map[key]*packedResult

// usedResult is a step's result that a build made or found.
type usedResult struct {
	key           key
	files, parent layer
}

// portableID is the id by which exported caches know the layer.
func (l layer) portableID() LayerID {
	if l.imported != nil {
		return l.imported.ID
	}
	return l.id
}

// importCaches reads the uploaded indexes. A build can do without any of them.
func (b *build) importCaches() {
	for _, name := range slices.Sorted(maps.Keys(b.Contexts)) {
		if !name.IsCache() {
			continue
		}
		if imported, err := readIndex(b.Contexts[name]); err != nil {
			b.notice(fmt.Sprintf("an imported cache is not used: %v", err))
		} else {
			b.imports = append(b.imports, imported)
		}
	}
}

func readIndex(files fs.FS) (importedCache, error) {
	if info, err := fs.Stat(files, engine.CacheIndexFile); err != nil || info.Size() > maxIndexBytes {
		return nil, fmt.Errorf("it has no index of at most %d MiB", maxIndexBytes>>20)
	}
	text, err := fs.ReadFile(files, engine.CacheIndexFile)
	if err != nil {
		return nil, err
	}
	index, err := durable.DecodeRecord[cacheIndex]("its index", text, indexFormat)
	imported, earlier := importedCache{}, map[LayerID]*packedResult{}
	for _, result := range index.Results {
		parent := result.Base
		if result.base = earlier[result.Base]; result.base != nil {
			parent = result.base.localID
		}
		result.localID = LayerID(inputs{Parent: parent, Imported: &result.Image}.key())
		imported[result.Key], earlier[result.ID] = &result, &result
	}
	return imported, err
}

// lookUpImported returns the first imported result with the key that can be unpacked. own is the worker's, if it has one.
func (b *build) lookUpImported(ctx context.Context, keys keyPair, own layer) (files layer, hit bool) {
	for _, imported := range b.imports {
		result := imported[keys.portable]
		if result == nil {
			continue
		}
		// An unpacked image has its key as its id, and other blocks each time. Every other id stands for the same blocks.
		if own.path != "" && own.id == result.ID && own.id != LayerID(keys.local) {
			own.imported = result
			return own, true
		}
		if files, err := b.unpack(ctx, result); err == nil {
			return files, true
		} else if ctx.Err() == nil {
			b.notice(fmt.Sprintf("a step of an imported cache is not used: %v", err))
		}
	}
	return layer{}, false
}

func (b *build) unpack(ctx context.Context, result *packedResult) (files layer, err error) {
	k := key(result.localID)
	b.mu.Lock()
	files, hit := b.known[k]
	b.mu.Unlock()
	if !hit {
		files, hit = b.cache.get(k)
	}
	if !hit {
		if result.Image.Size > int64(b.Size.DiskMiB)<<20 {
			return layer{}, errors.New("it is larger than the build's disk")
		}
		files = layer{id: result.localID, path: b.cache.scratchPath()}
		pair := delta.Pair{File: files.path}
		if pair.Base, err = b.baseOf(ctx, result); err != nil {
			return layer{}, err
		}
		if err := b.Content.GetImage(ctx, result.Image, pair); err != nil {
			return layer{}, err
		}
		b.cache.put(k, files)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.known[k], files.imported = files, result
	return files, nil
}

// baseOf returns the path of the image that an imported result is a difference from, if there is one.
func (b *build) baseOf(ctx context.Context, result *packedResult) (string, error) {
	if result.Base == "" {
		return "", nil
	}
	if result.base != nil {
		files, err := b.unpack(ctx, result.base)
		return files.path, err
	}
	for _, release := range b.Templates {
		if templateLayer(release).id == result.Base {
			return b.TemplateImage(ctx, release)
		}
	}
	return "", errors.New("it was made from another release of its template")
}

// exportCache packs the results of all steps into the content store, and reports their files.
func (b *build) exportCache(ctx context.Context) error {
	index := cacheIndex{Results: make([]packedResult, len(b.used))}
	packing, packingCtx := errgroup.WithContext(ctx)
	packing.SetLimit(int(maxVMs))
	for i, used := range b.used {
		result := &index.Results[i]
		result.Key, result.ID = used.key, used.files.portableID()
		if used.parent.template != nil {
			result.Base = templateLayer(*used.parent.template).id
		} else if !used.parent.empty() {
			result.Base = used.parent.portableID()
		}
		if from := used.files.imported; from != nil && from.Base == result.Base && from.base == used.parent.imported {
			result.Image = from.Image
			continue
		}
		packing.Go(func() (err error) {
			pair := delta.Pair{File: used.files.path}
			if result.Base != "" {
				if pair.Base, err = b.pathOf(packingCtx, used.parent); err != nil {
					return err
				}
			}
			result.Image, err = b.Content.PutImage(packingCtx, b.ScratchDir, pair)
			return err
		})
	}
	if err := packing.Wait(); err != nil {
		return err
	}
	text, err := durable.EncodeRecord(indexFormat, index)
	if err != nil {
		return err
	}
	exported := &engine.BuildCache{Index: engine.Blob{Digest: engine.DigestOf(text), Size: int64(len(text))}, Layers: []engine.Blob{}}
	for _, result := range index.Results {
		exported.Layers = append(exported.Layers, engine.Blob(result.Image.Runs))
	}
	if err := b.Content.Blobs.Put(ctx, b.Content.Key(exported.Index.Digest), bytes.NewReader(text), exported.Index.Size); err != nil {
		return err
	}
	b.Emit(engine.BuildEvent{Type: engine.BuildCacheExported, Cache: exported})
	return nil
}
