package kvmlab

import (
	"context"
	"crypto/sha256"
	_ "embed" // the lab's scripts
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"example.com/space/e2e/internal/hosttool"
)

// User is the lab's ordinary user, who has passwordless sudo and is not in the kvm group.
const User = "user"

const (
	suite      = "trixie"
	labsFolder = "labs"
	kernelFile = "vmlinuz"
	initrdFile = "initrd"
	rootFile   = "root.ext4"
	initPath   = "/sbin/lab-init"
)

//go:embed init.sh
var initScript string

var basePackages = []string{
	"linux-image-cloud-amd64", "tiny-initramfs", "kmod", "btrfs-progs", "e2fsprogs", "nftables",
	"iproute2", "procps", "sudo", "passwd", "mount", "ca-certificates",
}

// customize runs inside the new tree. It builds a minimal initramfs, which starts much faster than one with udev.
const customize = `set -e
mktirfs -o /boot/` + initrdFile + ` -m no -M no --include-modules=virtio_pci,virtio_blk,ext4 "$(ls /lib/modules)"
mv /boot/vmlinuz-* /boot/` + kernelFile + `
groupadd --system --force kvm
useradd --create-home --shell /bin/bash ` + User + `
echo '` + User + ` ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/` + User + `
echo lab >/etc/hostname
echo '127.0.0.1 localhost lab' >/etc/hosts
: >/etc/resolv.conf
`

// Image is a built Debian 13 system in the cache. It is never written to.
type Image struct {
	cache string
	dir   string
}

// Build returns the image with the given extra Debian packages, from the cache if it is there.
// Building one needs root, mmdebstrap and a Debian mirror; a line on progress says when that happens.
func Build(ctx context.Context, cache string, extraPackages []string, progress io.Writer) (Image, error) {
	cache, err := filepath.Abs(cache)
	if err != nil {
		return Image{}, err
	}
	packages := slices.Compact(slices.Sorted(slices.Values(slices.Concat(basePackages, extraPackages))))
	image := Image{cache: cache, dir: filepath.Join(cache, labsFolder, "kvm-"+recipeKey(packages))}
	if image.built() {
		return image, nil
	}
	if os.Geteuid() != 0 {
		return Image{}, errors.New("the lab's image is not built yet, and building it needs root: run this once with sudo -E")
	}
	unlock, err := hosttool.LockFolder(ctx, filepath.Dir(image.dir))
	if err != nil {
		return Image{}, err
	}
	defer unlock()
	if image.built() {
		return image, nil
	}
	_, _ = fmt.Fprintf(progress, "kvmlab: building %s, which takes a few minutes once\n", image.dir)
	if err := image.build(ctx, packages); err != nil {
		return Image{}, fmt.Errorf("build the lab's image: %w", err)
	}
	return image, nil
}

func recipeKey(packages []string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", suite, packages, customize, initScript))
	return fmt.Sprintf("%x", sum[:6])
}

func (i Image) path(name string) string { return filepath.Join(i.dir, name) }

func (i Image) built() bool {
	_, err := os.Stat(i.path(rootFile))
	return err == nil
}

func (i Image) build(ctx context.Context, packages []string) (err error) {
	stage := i.dir + ".partial"
	if err := os.RemoveAll(stage); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(stage)) }()
	tree, out := filepath.Join(stage, "tree"), filepath.Join(stage, "out")
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	if err := bootstrap(ctx, tree, packages); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(tree, initPath), []byte(initScript), 0o755); err != nil {
		return err
	}
	for _, name := range []string{kernelFile, initrdFile} {
		if err := os.Rename(filepath.Join(tree, "boot", name), filepath.Join(out, name)); err != nil {
			return err
		}
		if err := os.Chmod(filepath.Join(out, name), 0o644); err != nil {
			return err
		}
	}
	if err := formatDisk(ctx, filepath.Join(out, rootFile), tree, 0); err != nil {
		return err
	}
	return os.Rename(out, i.dir)
}

func bootstrap(ctx context.Context, tree string, packages []string) error {
	// tiny-initramfs satisfies the kernel's need for an initramfs tool; its hook would probe the host's disks.
	return hosttool.Bootstrap(ctx, suite, tree, packages, customize, "--dpkgopt=path-exclude=/etc/kernel/postinst.d/*")
}
