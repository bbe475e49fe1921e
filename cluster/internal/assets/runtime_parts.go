package assets

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"example.com/space/cluster/internal/assets/entry"
	"example.com/space/cluster/internal/assets/vmlinux"
)

// part is one file or folder of a runtime.
type part struct {
	name  string
	stamp string // changes whenever the content would
	write func(path string) error
}

func (c *Cache) runtimeParts(ctx context.Context, opts RuntimeOptions) ([]part, error) {
	kernel, err := c.kernelPart(ctx, opts.Kernel)
	if err != nil {
		return nil, err
	}
	used, _ := opts.vmms()
	vmm, err := c.cachedPart(ctx, used)
	if err != nil {
		return nil, err
	}
	digest, err := entry.HashFile(opts.GuestAgent)
	if err != nil {
		return nil, fmt.Errorf("read the guest agent, space-guest: %w", err)
	}
	agent := part{name: "space-guest", stamp: digest, write: func(path string) error {
		return entry.CopyProgram(opts.GuestAgent, path)
	}}
	return []part{kernel, vmm, agent}, nil
}

func (c *Cache) cachedPart(ctx context.Context, asset Asset) (part, error) {
	key, err := c.key(ctx, asset)
	if err != nil {
		return part{}, err
	}
	stamp, err := c.stamp(key)
	write := func(path string) error { return os.CopyFS(path, os.DirFS(c.store.Path(key))) }
	return part{name: string(asset), stamp: stamp, write: write}, err
}

func (c *Cache) kernelPart(ctx context.Context, custom string) (part, error) {
	kernel, err := c.cachedPart(ctx, AssetKernel)
	if err != nil {
		return part{}, err
	}
	if custom != "" {
		digest, err := entry.HashFile(custom)
		if err != nil {
			return part{}, fmt.Errorf("read --kernel: %w", err)
		}
		kernel.stamp += " " + digest
	}
	copyDebian := kernel.write
	kernel.write = func(dir string) error {
		if err := copyDebian(dir); err != nil {
			return err
		}
		if custom != "" {
			if err := substituteKernel(dir, custom); err != nil {
				return fmt.Errorf("use --kernel: %w", err)
			}
		}
		return os.RemoveAll(filepath.Join(dir, "no-modules.img"))
	}
	return kernel, nil
}

// substituteKernel keeps Debian's modules only for the release that they were built for. Any other kernel must have
// virtio and ext4 built in.
func substituteKernel(dir, custom string) error {
	kernel, err := vmlinux.Load(custom)
	if err != nil {
		return err
	}
	release, err := os.ReadFile(filepath.Join(dir, "release"))
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, "vmlinux"), kernel.ELF, 0o644); err != nil {
		return err
	}
	if kernel.Release == strings.TrimSpace(string(release)) {
		return nil
	}
	return errors.Join(
		os.WriteFile(filepath.Join(dir, "release"), []byte(kernel.Release+"\n"), 0o644),
		os.RemoveAll(filepath.Join(dir, "boot-modules")),
		os.Mkdir(filepath.Join(dir, "boot-modules"), 0o755),
		os.Rename(filepath.Join(dir, "no-modules.img"), filepath.Join(dir, "modules.img")),
	)
}
