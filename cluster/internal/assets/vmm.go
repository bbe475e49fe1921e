package assets

import (
	"context"
	_ "embed"

	"example.com/space/cluster/internal/assets/debian"
	"example.com/space/cluster/internal/assets/entry"
	"example.com/space/cluster/internal/assets/firecracker"
)

const qemuPackage = "qemu-system-x86"

//go:embed recipes/qemu.sh
var qemuScript string

func qemuKey() entry.Key {
	return entry.NewKey(string(AssetQEMU), debian.Recipe(), qemuPackage, qemuScript)
}

// QEMU returns a root tree in which any user can run /usr/bin/qemu-system-x86_64. It has the firmware in
// usr/share/qemu, the empty folders vm and dev, and the file version.
func (c *Cache) QEMU(ctx context.Context, progress Progress) (string, error) {
	recipe := c.inRoot(ctx, qemuKey(), progress, func(root *debian.Root, _ string) error {
		if err := root.Install(ctx, qemuPackage); err != nil {
			return err
		}
		progress.report("collecting QEMU's libraries")
		return root.Run(ctx, "qemu.sh", qemuScript)
	})
	return c.ensure(ctx, "QEMU", recipe, progress)
}

// Firecracker returns a folder with firecracker, jailer and version. The programs come from SPACE_FIRECRACKER_DIR,
// or else from PATH if they are recent enough, or else from the pinned release.
func (c *Cache) Firecracker(ctx context.Context, progress Progress) (string, error) {
	recipe, err := c.firecrackerRecipe(ctx, progress)
	if err != nil {
		return "", err
	}
	return c.ensure(ctx, "Firecracker", recipe, progress)
}

func (c *Cache) firecrackerRecipe(ctx context.Context, progress Progress) (entry.Recipe, error) {
	local, found, err := firecracker.Find(ctx)
	if err != nil {
		return entry.Recipe{}, err
	}
	if !found {
		return entry.Recipe{
			Key:  entry.NewKey(string(AssetFirecracker), c.release.SHA256),
			Make: func(build entry.Build) error { return c.release.Download(ctx, build, progress.report) },
		}, nil
	}
	digest, err := local.Digest()
	return entry.Recipe{
		Key:  entry.NewKey(string(AssetFirecracker), digest),
		Make: func(build entry.Build) error { return local.CopyTo(build.Out) },
	}, err
}
