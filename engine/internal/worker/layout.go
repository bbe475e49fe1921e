package worker

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"example.com/space/engine/internal/worker/disk"
	"example.com/space/engine/internal/worker/jail"
)

// layout names the folders of a worker. docs/storage.md explains each part.
type layout struct {
	dataDir string
}

func (l layout) pool() disk.Pool       { return disk.PoolIn(l.dataDir) }
func (l layout) bundles() string       { return filepath.Join(l.pool().Dir(), "kits") }
func (l layout) templates() string     { return filepath.Join(l.pool().Dir(), "templates") }
func (l layout) bootSnapshots() string { return filepath.Join(l.pool().Dir(), "shapes") }
func (l layout) builds() string        { return filepath.Join(l.pool().Dir(), "builds") }
func (l layout) machines() string      { return filepath.Join(l.pool().Dir(), "machines") }
func (l layout) sandboxes() string     { return filepath.Join(l.pool().Dir(), "sandboxes") }
func (l layout) snapshots() string     { return filepath.Join(l.pool().Dir(), "snapshots") }
func (l layout) forks() string         { return filepath.Join(l.pool().Dir(), "forks") }
func (l layout) volumes() string       { return filepath.Join(l.pool().Dir(), "volumes") }
func (l layout) bases() string         { return filepath.Join(l.pool().Dir(), "bases") }
func (l layout) deleted() string       { return filepath.Join(l.pool().Dir(), "deleted") }
func (l layout) trash() string         { return filepath.Join(l.pool().Dir(), "trash") }

func (l layout) makeDirs() error {
	for _, dir := range []string{
		l.bundles(), l.templates(), l.bootSnapshots(), l.machines(), l.sandboxes(), l.snapshots(), l.forks(), l.volumes(), l.bases(),
		l.deleted(), l.trash(),
	} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	return nil
}

// cgroups are named after the data folder, so that two installations on one host do not collide.
func (l layout) cgroups() (*jail.Cgroups, error) {
	sum := sha256.Sum256([]byte(l.dataDir))
	return jail.FindCgroups(fmt.Sprintf("space-%x", sum[:6]))
}
