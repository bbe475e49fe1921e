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

// NewerKernel is the package that an image needs for Lab.UpdateKernel. Unlike the usual kernel, it also has eCryptfs.
const NewerKernel = "linux-image-amd64/" + suite + "-backports"

const (
	suite      = "trixie"
	labsFolder = "labs"
	kernelFile = "vmlinuz"
	initrdFile = "initrd"
	rootFile   = "root.ext4"
	initPath   = "/sbin/lab-init"
	// newerSuffix ends the names of NewerKernel's files.
	newerSuffix = ".newer"
)

//go:embed init.sh
var initScript string

var basePackages = []string{
	"linux-image-cloud-amd64", "tiny-initramfs", "kmod", "btrfs-progs", "e2fsprogs", "nftables",
	"iproute2", "procps", "sudo", "passwd", "mount", "ca-certificates",
}

// customize runs inside the new tree. It builds a minimal initramfs, which starts much faster than one with udev.
const customize = `set -e
mkdir /boot/out
for release in $(ls /lib/modules); do
	case $release in *-cloud-*) suffix= ;; *) suffix=` + newerSuffix + ` ;; esac
	mktirfs -o /boot/out/` + initrdFile + `$suffix -m no -M no --include-modules=virtio_pci,virtio_blk,ext4 $release
	mv /boot/vmlinuz-$release /boot/out/` + kernelFile + `$suffix
done
chmod -R a+rX /boot/out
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
		return Image{}, errors.New("the lab's image is not built yet, and building it needs root: run this once with e2e/as-root")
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
	if err := os.MkdirAll(stage, 0o755); err != nil {
		return err
	}
	if err := bootstrap(ctx, tree, packages); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(tree, initPath), []byte(initScript), 0o755); err != nil {
		return err
	}
	if err := os.Rename(filepath.Join(tree, "boot", "out"), out); err != nil {
		return err
	}
	if err := formatDisk(ctx, filepath.Join(out, rootFile), tree, 0); err != nil {
		return err
	}
	return os.Rename(out, i.dir)
}

func bootstrap(ctx context.Context, tree string, packages []string) error {
	// tiny-initramfs satisfies the kernel's need for an initramfs tool; its hook would probe the host's disks.
	options := []string{"--dpkgopt=path-exclude=/etc/kernel/postinst.d/*"}
	if slices.Contains(packages, NewerKernel) {
		options = append(options, `--setup-hook=sed -i '1{p;s/ `+suite+` / `+suite+`-backports /}' "$1/etc/apt/sources.list"`)
	}
	return hosttool.Bootstrap(ctx, suite, tree, packages, customize, options...)
}
