// Package assets fills the cache with what the engine needs: a VMM, the guest kernel and the base template.
package assets

import (
	"context"
	"errors"
)

// Progress receives a short live line, such as "unpacking libc6". It may be nil.
type Progress func(detail string)

// Asset names one thing that the cache holds.
type Asset string

// The assets.
const (
	AssetKernel       Asset = "kernel"
	AssetQEMU         Asset = "qemu"
	AssetFirecracker  Asset = "firecracker"
	AssetBaseTemplate Asset = "base"
)

// Cache is a folder of finished assets.
type Cache struct{ dir string }

// RuntimeOptions says what InstallRuntime installs.
type RuntimeOptions struct {
	Firecracker bool   // Firecracker rather than QEMU
	GuestAgent  string // path of space-guest
	Kernel      string // an ELF or bzImage file to use instead of Debian's kernel
}

// DefaultDir is SPACE_CACHE, or else space in the user's cache folder.
func DefaultDir() (string, error) { return "", errors.ErrUnsupported }

// OpenCache creates nothing and needs no privileges.
func OpenCache(dir string) (*Cache, error) { return &Cache{dir: dir}, nil }

// Missing returns those of the assets that would have to be built or downloaded. It needs no privileges.
func (c *Cache) Missing(wanted ...Asset) []Asset { return wanted }

// Kernel returns the folder of the guest kernel.
func (c *Cache) Kernel(context.Context, Progress) (string, error) { return "", errors.ErrUnsupported }

// QEMU returns the root tree of QEMU.
func (c *Cache) QEMU(context.Context, Progress) (string, error) { return "", errors.ErrUnsupported }

// Firecracker returns a folder with firecracker, jailer and version.
func (c *Cache) Firecracker(context.Context, Progress) (string, error) {
	return "", errors.ErrUnsupported
}

// BaseTemplate returns a folder with manifest.json and rootfs.ext4.zst.
func (c *Cache) BaseTemplate(context.Context, Progress) (string, error) {
	return "", errors.ErrUnsupported
}

// RuntimeCurrent reports whether InstallRuntime would change nothing. It needs no privileges.
func (c *Cache) RuntimeCurrent(dest string, opts RuntimeOptions) bool { return false }

// InstallRuntime puts a root-owned copy of the kernel, the VMM and the agent at dest.
func (c *Cache) InstallRuntime(ctx context.Context, dest string, opts RuntimeOptions, progress Progress) (bool, error) {
	return false, errors.ErrUnsupported
}
