package kvmlab

import (
	"context"
	"crypto/sha256"
	_ "embed" // the lab's scripts
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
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

// customize runs inside the new tree. Its own initramfs starts far sooner than one with udev.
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
	unlock, err := lockFolder(ctx, filepath.Dir(image.dir))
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
	args := []string{
		"--mode=root", "--variant=apt", "--include=" + strings.Join(packages, ","),
		"--dpkgopt=path-exclude=/etc/kernel/postinst.d/*",
		"--dpkgopt=path-exclude=/usr/share/doc/*", "--dpkgopt=path-exclude=/usr/share/man/*",
		"--dpkgopt=path-exclude=/usr/share/locale/*",
		`--customize-hook=chroot "$1" sh -c ` + quote(customize),
		suite, tree,
	}
	if mirror := hostMirror(ctx); mirror != "" {
		args = append(args, mirror)
	}
	cmd := exec.CommandContext(ctx, "mmdebstrap", args...)
	// With namespaces of its own, none of its mounts or processes outlive it, however it ends.
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWPID, Unshareflags: unix.CLONE_NEWNS}
	return runTool(cmd)
}

// hostMirror is the Debian mirror that the host's apt uses, or empty if there is none.
func hostMirror(ctx context.Context) string {
	out, err := exec.CommandContext(ctx, "apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").Output()
	if err != nil {
		return ""
	}
	mirror, _, _ := strings.Cut(string(out), "\n")
	return mirror
}

// lockFolder creates dir and keeps other builders out of it until unlock is called.
func lockFolder(ctx context.Context, dir string) (unlock func(), err error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	unlock = func() { _ = folder.Close() }
	for {
		err := unix.Flock(int(folder.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if err == nil {
			return unlock, nil
		}
		if errors.Is(err, unix.EWOULDBLOCK) {
			select {
			case <-time.After(time.Second):
				continue
			case <-ctx.Done():
				err = context.Cause(ctx)
			}
		}
		unlock()
		return nil, fmt.Errorf("lock %s: %w", dir, err)
	}
}

// DefaultCache is SPACE_CACHE, or else space in the user's cache folder.
func DefaultCache() (string, error) {
	if dir := os.Getenv("SPACE_CACHE"); dir != "" {
		return dir, nil
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("find the cache folder: %w; set SPACE_CACHE", err)
	}
	return filepath.Join(dir, "space"), nil
}
