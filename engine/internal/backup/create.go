package backup

import (
	"archive/tar"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/vault"
	"example.com/space/engine/internal/worker/delta"
	"example.com/space/engine/lib/durable"
)

// creation is a backup that is being written.
type creation struct {
	Engine
	archive *archive
	copy    store.Backup
	summary engine.BackupSummary
}

// Create writes a backup while the engine runs. It reports a failure in the summary if it can, and otherwise returns it.
// Only one may run on an engine at a time.
func (e Engine) Create(ctx context.Context, w io.Writer) error {
	c := &creation{Engine: e, archive: &archive{tar: tar.NewWriter(w), blobs: e.Blobs, written: map[blob.Key]bool{}, layers: map[string]string{}}}
	if err := e.withScratch(func(dir string) error { return c.write(ctx, dir) }); errors.Is(err, errWrite) {
		return err
	} else if err != nil {
		c.summary.Error = err.Error()
	}
	return cmp.Or(addJSON(c.archive, engine.BackupSummaryFile, c.summary), c.archive.tar.Close())
}

func (e Engine) withScratch(use func(dir string) error) error {
	dir, err := os.MkdirTemp(e.TempDir, ".staged")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	return use(dir)
}

func (c *creation) write(ctx context.Context, dir string) (err error) {
	head := header{CreatedAt: time.Now(), Schema: store.Schema(), Key: make([]byte, vault.KeyBytes)}
	rand.Read(head.Key)
	key, keyErr := vault.NewKey(head.Key)
	record, err := durable.EncodeRecord(format, head)
	if err := cmp.Or(keyErr, err, c.archive.addBytes(headerFile, record)); err != nil {
		return err
	}
	if c.copy.Store, err = store.OpenSQLite(ctx, filepath.Join(dir, "copy.db")); err != nil {
		return err
	}
	defer c.copy.Close()
	if err := c.Store.CopyTo(ctx, c.copy.Store); err != nil {
		return err
	}
	all, err := c.copy.Inventory(ctx)
	for _, add := range []func(context.Context, store.Inventory) error{c.addSandboxesAndVolumes, c.addSnapshots, c.addReleases} {
		if err == nil {
			err = add(ctx, all)
		}
	}
	if err == nil {
		err = vault.Rotate(ctx, c.copy.Store, c.Key, key)
	}
	if err != nil {
		return err
	}
	return c.addDatabase(ctx, filepath.Join(dir, databaseFile))
}

func (c *creation) addReleases(ctx context.Context, all store.Inventory) error {
	for _, release := range all.Releases {
		chain := release.Manifest.Chain()
		for i, rootfs := range chain {
			key := blob.ChainKey(chain, i)
			if err := c.archive.addObject(ctx, delta.Object{Key: key, Size: rootfs.Size}, key); err != nil {
				return fmt.Errorf("read template %s, which may have been pruned meanwhile: %w", release.Name, err)
			}
		}
	}
	return nil
}

func (c *creation) addDatabase(ctx context.Context, path string) error {
	has, err := c.copy.Holdings(ctx, "")
	if err := cmp.Or(err, c.copy.WriteFile(ctx, path)); err != nil {
		return err
	}
	s := &c.summary
	s.Templates, s.Snapshots, s.Sandboxes, s.Volumes, s.Secrets = has.Templates, has.Snapshots, has.Sandboxes, has.Volumes, has.Secrets
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return c.archive.add(tar.Header{Name: databaseFile, Size: info.Size()}, file)
}
