package image

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"example.com/space/engine"
)

// downloadsAtOnce is the number of concurrent downloads: the requested layer and the next ones.
const downloadsAtOnce = 4

// downloads prefetches one image's layers into the store.
type downloads struct {
	*pull
	mu      sync.Mutex
	started map[engine.Digest]*download
}

type download struct {
	layer           descriptor
	ctx             context.Context
	bytes, reported atomic.Int64
	done            chan struct{}
	err             error
}

func (p *pull) layers(plan resolvedImage) (layers []Layer) {
	all := &downloads{pull: p, started: map[engine.Digest]*download{}}
	for i, layer := range plan.layers {
		name, window := shortName(layer.Digest), plan.layers[i:min(i+downloadsAtOnce, len(plan.layers))]
		open := func(ctx context.Context, progress func(engine.Transfer)) (io.ReadCloser, error) {
			file, err := all.open(ctx, window, progress)
			if errors.Is(err, errMismatch) {
				err = corrupt("layer "+name, err)
			}
			if err != nil {
				return nil, failure(ctx, p.doing, err)
			}
			return openLayer(ctx, name, plan.RootFS.DiffIDs[i], file, file)
		}
		layers = append(layers, Layer{Name: name, Open: open})
	}
	return layers
}

// open returns the first layer of the window, and starts on the others.
func (d *downloads) open(ctx context.Context, window []descriptor, progress func(engine.Transfer)) (*os.File, error) {
	for retried := false; ; retried = true {
		running := d.start(ctx, window)
		wanted := running[0]
		if err := await(ctx, running, progress); err != nil {
			return nil, err
		}
		d.mu.Lock()
		delete(d.started, wanted.layer.Digest) // a later use checks the file again
		d.mu.Unlock()
		// The caller that started it may have gone, and a prune may have taken the file.
		if wanted.err == nil {
			if file, err := os.Open(d.store.blobPath(wanted.layer.Digest)); retried || !errors.Is(err, fs.ErrNotExist) {
				return file, err
			}
		} else if retried || wanted.ctx.Err() == nil {
			return nil, wanted.err
		}
	}
}

func (d *downloads) start(ctx context.Context, window []descriptor) (running []*download) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, layer := range window {
		if d.started[layer.Digest] == nil {
			one := &download{layer: layer, ctx: ctx, done: make(chan struct{})}
			d.started[layer.Digest] = one
			go func() {
				defer close(one.done)
				one.err = d.fetch(one)
			}()
		}
		running = append(running, d.started[layer.Digest])
	}
	return running
}

func (d *downloads) fetch(one *download) error {
	if d.store.has(one.ctx, one.layer.Digest) {
		return nil
	}
	return d.store.resume(one.layer, func(file io.Writer, held int64) error {
		if one.bytes.Store(held); held == one.layer.Size {
			return nil
		}
		return d.registry.get(one.ctx, "blobs/"+string(one.layer.Digest), &one.bytes, func(body io.Reader) error {
			rest := io.LimitReader(body, one.layer.Size-one.bytes.Load())
			_, err := io.Copy(file, meter{ctx: one.ctx, from: rest, count: func(n int) { one.bytes.Add(int64(n)) }})
			return err
		})
	})
}

// await waits for the first download, and meanwhile reports on them all.
func await(ctx context.Context, running []*download, progress func(engine.Transfer)) error {
	ticker := time.NewTicker(progressInterval)
	defer ticker.Stop()
	for done := false; !done; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-running[0].done:
			done = true
		case <-ticker.C:
		}
		for _, one := range running {
			if bytes := one.bytes.Load(); one.reported.Swap(bytes) != bytes && progress != nil {
				progress(engine.Transfer{Name: shortName(one.layer.Digest), Bytes: bytes, Total: one.layer.Size})
			}
		}
	}
	return nil
}
