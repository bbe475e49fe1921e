package assets

import (
	"context"
	_ "embed"
	"os"
	"path/filepath"

	"example.com/space/cluster/internal/assets/debian"
	"example.com/space/cluster/internal/assets/entry"
	"example.com/space/cluster/internal/assets/vmlinux"
)

const kernelPackage = "linux-image-cloud-" + debian.Architecture

//go:embed recipes/kernel.sh
var kernelScript string

func kernelKey() entry.Key {
	return entry.NewKey(string(AssetKernel), debian.Recipe(), kernelPackage, kernelScript)
}

// Kernel returns the folder of Debian's cloud kernel:
//
//	vmlinux                  the ELF image
//	release                  what uname -r prints
//	boot-modules/NN-name.ko  uncompressed modules for the initramfs, to load in name order
//	modules.img              an ext4 image of /lib/modules/RELEASE
//	no-modules.img           an empty one, to go with a user's own kernel
func (c *Cache) Kernel(ctx context.Context, progress Progress) (string, error) {
	recipe := c.inRoot(ctx, kernelKey(), progress, func(root *debian.Root, out string) error {
		if err := root.Unpack(ctx, kernelPackage); err != nil {
			return err
		}
		progress.report("packing the kernel's modules")
		if err := root.Run(ctx, "kernel.sh", kernelScript); err != nil {
			return err
		}
		kernel, err := vmlinux.Load(root.Path("vmlinuz"))
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(out, "vmlinux"), kernel.ELF, 0o644)
	})
	return c.ensure(ctx, "the guest kernel", recipe, progress)
}
