// Package assets fills the cache with what the engine needs: a VMM, the guest kernel and the base template. They come
// from Debian 13's signed packages and Firecracker's pinned release, never from a container registry.
//
// Building needs root. Finished assets can be found and read by anyone.
package assets

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"example.com/space/cluster/internal/assets/debian"
	"example.com/space/cluster/internal/assets/entry"
	"example.com/space/cluster/internal/assets/firecracker"
)

// Progress receives a short live line, such as "unpacking libc6". It may be nil.
type Progress func(detail string)

func (p Progress) report(detail string) {
	if p != nil {
		p(detail)
	}
}

// Asset names one thing that the cache holds.
type Asset string

// The assets.
const (
	AssetKernel       Asset = "kernel"
	AssetQEMU         Asset = "qemu"
	AssetFirecracker  Asset = "firecracker"
	AssetBaseTemplate Asset = "base"
)

// Cache is a folder of finished assets. Several processes may use one at once.
type Cache struct {
	store   entry.Store
	debian  *debian.Builder
	release firecracker.Release
}

// DefaultDir is SPACE_CACHE, or else space in the user's cache folder.
func DefaultDir() (string, error) {
	if dir := os.Getenv("SPACE_CACHE"); dir != "" {
		return filepath.Abs(dir)
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("find the cache folder: %w: set SPACE_CACHE", err)
	}
	return filepath.Join(dir, "space"), nil
}

// OpenCache creates nothing and needs no privileges. An empty dir means DefaultDir.
func OpenCache(dir string) (*Cache, error) {
	var err error
	if dir == "" {
		dir, err = DefaultDir()
	} else {
		dir, err = filepath.Abs(dir)
	}
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return nil, fmt.Errorf("the cache, %s, is not a folder: set SPACE_CACHE to one", dir)
	}
	store := entry.Store{Dir: dir}
	return &Cache{store: store, debian: debian.NewBuilder(store), release: firecracker.Pinned()}, nil
}

// Missing returns those of the assets that would have to be built or downloaded. It needs no privileges.
func (c *Cache) Missing(wanted ...Asset) []Asset {
	return slices.DeleteFunc(slices.Clone(wanted), func(asset Asset) bool {
		key, err := c.key(context.Background(), asset)
		return err == nil && c.store.Has(key)
	})
}

func (c *Cache) key(ctx context.Context, asset Asset) (entry.Key, error) {
	switch asset {
	case AssetKernel:
		return kernelKey(), nil
	case AssetQEMU:
		return qemuKey(), nil
	case AssetBaseTemplate:
		return baseKey(), nil
	case AssetFirecracker:
		recipe, err := c.firecrackerRecipe(ctx, nil)
		return recipe.Key, err
	default:
		return "", fmt.Errorf("unknown asset %q", asset)
	}
}

// ensure returns an entry's folder, building it if needed. Messages call the entry by the name in what.
func (c *Cache) ensure(ctx context.Context, what string, recipe entry.Recipe, progress Progress) (string, error) {
	recipe.Waiting = func() { progress.report("waiting for another process that is preparing " + what) }
	dir, err := c.store.Ensure(ctx, recipe)
	if err != nil {
		return "", fmt.Errorf("prepare %s: %w", what, err)
	}
	return dir, nil
}

// inRoot is the recipe of an entry that is made inside a fresh Debian root.
func (c *Cache) inRoot(ctx context.Context, key entry.Key, progress Progress, fill func(root *debian.Root, out string) error) entry.Recipe {
	return entry.Recipe{Key: key, Make: func(build entry.Build) error {
		root, err := c.debian.NewRoot(ctx, build, progress.report)
		if err != nil {
			return err
		}
		return fill(root, build.Out)
	}}
}

// Store returns the cache's entries, for packages that keep what they make from the assets beside them.
func (c *Cache) Store() entry.Store { return c.store }
