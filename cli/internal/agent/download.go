package agent

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"example.com/space/engine"
	"example.com/space/engine/lib/npm"
)

// Cache is the folder of downloaded packages.
type Cache string

func (c Cache) path(p Package) string {
	return filepath.Join(string(c), fmt.Sprintf("%.32s.tgz", engine.DigestOf([]byte(p.Name+"@"+p.Version+p.Integrity)).Hex()))
}

// Download fetches the agent's packages that the cache lacks, and calls starting before each.
func (c Cache) Download(ctx context.Context, d *Definition, starting func(Package)) error {
	for _, p := range d.Packages {
		if _, err := os.Stat(c.path(p)); err == nil {
			continue
		}
		starting(p)
		if err := npm.Download(ctx, npm.Release{Name: p.Name, Version: p.Version, Integrity: p.Integrity}, c.path(p)); err != nil {
			return fmt.Errorf("cannot download %s@%s: %w", p.Name, p.Version, err)
		}
	}
	return nil
}
