package capture

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/worker/delta"
	"example.com/space/engine/internal/workerapi"
	"example.com/space/engine/lib/durable"
)

const manifestFormat = 2

// SharedStore uploads captures to the shared store, and fetches them from it.
type SharedStore struct {
	Blobs blob.Store
	// BasesDir is a folder in the pool with links to the boot snapshots' memory files that are in the shared store. It
	// is created on demand.
	BasesDir string
	// TemplateImage returns the path of a release's image in the pool.
	TemplateImage func(context.Context, workerapi.Release) (string, error)
}

// manifest is a capture in the shared store. Base is under its release's prefix, and all else under the capture's own.
type manifest struct {
	Capture   record        `json:"capture"`
	Base      *delta.Image  `json:"base_memory,omitempty"`
	Memory    delta.Image   `json:"memory"`
	State     delta.Image   `json:"state"`
	Disk      delta.Image   `json:"disk"`
	Drives    []delta.Image `json:"drives,omitempty"`
	HostState delta.Part    `json:"heritage"`
}

// Share uploads the data in which a suspended sandbox's sealed capture differs from its template and boot snapshot.
// owner is the sandbox's id. After a failure, deleting blob.CapturePrefix(owner) removes what was uploaded.
func (s SharedStore) Share(ctx context.Context, dir string, owner string, generation workerapi.Generation) (workerapi.Shared, error) {
	return s.share(ctx, dir, owner, generation, func(parts delta.PartStore, _ *manifest, file storedFile) (delta.Image, error) {
		return parts.PutImage(ctx, dir, file.pair)
	})
}

// putFunc uploads the memory or a disk of the capture that m describes.
type putFunc func(parts delta.PartStore, m *manifest, file storedFile) (delta.Image, error)

func (s SharedStore) share(
	ctx context.Context, dir string, owner string, generation workerapi.Generation, put putFunc,
) (workerapi.Shared, error) {
	parts := delta.PartStore{Blobs: s.Blobs, Prefix: blob.Prefix(fmt.Sprintf("%s%d/", blob.CapturePrefix(owner), generation))}
	shared := workerapi.Shared{Prefix: string(parts.Prefix), Generation: generation}
	m, err := s.putParts(ctx, parts, dir, put)
	if err == nil {
		shared.Digest, err = delta.PutManifest(ctx, parts, manifestFormat, m)
	}
	if err != nil {
		return workerapi.Shared{}, fmt.Errorf("put %s in the shared store: %w", owner, err)
	}
	return shared, nil
}

func (s SharedStore) putParts(ctx context.Context, parts delta.PartStore, dir string, put putFunc) (m manifest, err error) {
	c, err := Open(dir)
	if err := errors.Join(err, parts.Prefix.Validate()); err != nil {
		return m, err
	}
	if c.record.Seal == nil {
		return m, fmt.Errorf("%s is not sealed", dir)
	}
	m = manifest{Capture: c.record, Drives: make([]delta.Image, len(c.Drives))}
	if c.BaseMemory != "" {
		base, err := s.shareBase(ctx, c)
		if err != nil {
			return m, err
		}
		m.Base = &base
	}
	disks, err := s.disks(ctx, c, &m)
	if err != nil {
		return m, err
	}
	for _, file := range append(disks, storedFile{&m.Memory, c.memory()}) {
		if *file.image, err = put(parts, &m, file); err != nil {
			return m, err
		}
	}
	if m.State, err = parts.PutImage(ctx, dir, c.state()); err != nil {
		return m, err
	}
	m.HostState, err = parts.Put(ctx, dir, func(stream io.Writer) error { return c.record.Seal.HostState.pack(HostState(dir), stream) })
	return m, err
}

// Objects lists all that a capture in the shared store needs, except its template.
func Objects(ctx context.Context, blobs blob.Store, of workerapi.Shared) ([]delta.Object, error) {
	parts := delta.PartStore{Blobs: blobs, Prefix: blob.Prefix(of.Prefix)}
	m, err := delta.GetManifest[manifest](ctx, parts, manifestFormat, of.Digest)
	objects := parts.Objects(append(m.Drives, m.Memory, m.State, m.Disk, delta.Image{Runs: m.HostState})...)
	if m.Base != nil {
		objects = append(objects, delta.PartStore{Prefix: blob.BasePrefix(m.Capture.About.Template.Digest)}.Objects(*m.Base)...)
	}
	return append(objects, delta.Object{Key: parts.Key(of.Digest)}), err
}

// storedFile is a file's entry in a manifest, and its place in the pool.
type storedFile struct {
	image *delta.Image
	pair  delta.Pair
}

func (s SharedStore) disks(ctx context.Context, c *Capture, m *manifest) ([]storedFile, error) {
	template, err := s.TemplateImage(ctx, c.Template)
	files := []storedFile{{&m.Disk, delta.Pair{File: c.Disk(), Base: template}}}
	for i, drive := range c.Drives {
		files = append(files, storedFile{&m.Drives[i], delta.Pair{File: drive.Image}})
	}
	return files, err
}

// Fetch downloads a sealed capture into dir, which must exist and be empty, and syncs it. If only the memory, the
// device state or the host state is damaged, the disks still arrive, and Verify returns ErrCorrupt. After a failure,
// the caller removes dir.
func (s SharedStore) Fetch(ctx context.Context, from workerapi.Shared, dir string) error {
	parts := delta.PartStore{Blobs: s.Blobs, Prefix: blob.Prefix(from.Prefix)}
	m, err := delta.GetManifest[manifest](ctx, parts, manifestFormat, from.Digest)
	if err != nil {
		return err
	}
	if m.Capture.Seal == nil || len(m.Drives) != len(m.Capture.About.Drives) || m.Capture.hasBase() != (m.Base != nil) ||
		!m.Capture.About.Template.Digest.Valid() {
		return fmt.Errorf("%w: the manifest under %s contradicts itself", ErrCorrupt, from.Prefix)
	}
	if err := m.Capture.validate(); err != nil {
		return err
	}
	c := at(dir, m.Capture)
	disks, err := s.disks(ctx, c, &m)
	if err != nil {
		return err
	}
	for _, file := range disks {
		if err := parts.GetImage(ctx, *file.image, file.pair); err != nil {
			return err
		}
	}
	// The host state holds the logs, which are worth having even if the memory is lost.
	hostStateErr := parts.Get(ctx, m.HostState,
		func(stream io.Reader) error { return m.Capture.Seal.HostState.unpack(stream, HostState(dir)) })
	if errors.Is(hostStateErr, ErrCorrupt) {
		hostStateErr = os.RemoveAll(HostState(dir))
	}
	if hostStateErr != nil {
		return hostStateErr
	}
	if err := s.fetchMemory(ctx, parts, c, m); err != nil && !errors.Is(err, ErrCorrupt) {
		return err
	}
	if err := c.writeRecord(); err != nil {
		return err
	}
	return durable.SyncTree(dir)
}

// fetchMemory leaves a damaged file missing, so that Verify detects the damage.
func (s SharedStore) fetchMemory(ctx context.Context, parts delta.PartStore, c *Capture, m manifest) error {
	if m.Base != nil {
		if err := s.fetchBase(ctx, c, *m.Base); err != nil {
			return err
		}
	}
	if err := parts.GetImage(ctx, m.Memory, c.memory()); err != nil {
		return err
	}
	if err := parts.GetImage(ctx, m.State, c.state()); err != nil {
		return err
	}
	return c.Snapshot().Seal()
}
