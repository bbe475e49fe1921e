// Package kvmlab runs tests on a machine with a working /dev/kvm, whether or not the host has one.
//
// The lab is a Debian 13 machine that QEMU emulates, AMD-V included. It has cgroup v2, btrfs, loop and
// tun devices, nftables and by default no network card. Build an Image, make a Lab of it with New, and Boot that.
// A Lab keeps its disks until Close, so a Machine can lose power and the next one finds what it left.
package kvmlab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
)

// Share is a host folder that the lab gets a copy of. The lab may change its copy; the host's stays as it is.
type Share struct {
	Name string
	Dir  string
}

// Path is where the copy is in the lab.
func (s Share) Path() string { return path.Join("/mnt", s.Name) }

// Config describes a lab. Zero sizes mean 1 CPU, 6 GiB of memory and a sparse 64 GiB disk.
type Config struct {
	CPUs      int
	MemoryMiB int
	DiskMiB   int
	Shares    []Share
	// Systemd makes systemd the init process. The image then needs SystemdPackages.
	Systemd bool
	// Network lets the lab reach what the host does, and trust the host's CAs. It is for tests that install packages.
	Network bool
}

// Lab is a machine's hardware and disks. Only one Machine may run on it at a time.
type Lab struct {
	image  Image
	config Config
	disks  []*os.File // the root disk, then one for each share
	// kernelSuffix chooses the kernel.
	kernelSuffix string
}

// UpdateKernel makes the next Boot start NewerKernel.
func (l *Lab) UpdateKernel() { l.kernelSuffix = newerSuffix }

// maxShares is what the disk names vdb to vdz allow.
const maxShares = 25

var shareName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]*$`)

// Validate reports what is wrong with the configuration, without building anything.
func (c Config) Validate() error {
	if c.CPUs < 0 || c.MemoryMiB < 0 || c.DiskMiB < 0 {
		return errors.New("CPUs, memory and disk size cannot be negative")
	}
	if len(c.Shares) > maxShares {
		return fmt.Errorf("the lab takes at most %d shares, not %d", maxShares, len(c.Shares))
	}
	seen := map[string]bool{}
	for _, share := range c.Shares {
		if !shareName.MatchString(share.Name) {
			return fmt.Errorf("share %q: a name is letters and digits, with . _ or - after the first", share.Name)
		}
		if seen[share.Name] {
			return fmt.Errorf("share %q is given twice", share.Name)
		}
		seen[share.Name] = true
		if info, err := os.Stat(share.Dir); err != nil {
			return fmt.Errorf("share %q: %w", share.Name, err)
		} else if !info.IsDir() {
			return fmt.Errorf("share %q: %s is not a folder", share.Name, share.Dir)
		}
	}
	return nil
}

// New makes the disks of a lab, as unnamed files in the temporary folder.
func New(ctx context.Context, image Image, config Config) (*Lab, error) {
	if config.Network {
		config.Shares = append(slices.Clone(config.Shares), hostCAs)
	}
	if err := config.Validate(); err != nil {
		return nil, err
	}
	config.CPUs = cmp.Or(config.CPUs, 1)
	config.MemoryMiB = cmp.Or(config.MemoryMiB, 6<<10)
	config.DiskMiB = cmp.Or(config.DiskMiB, 64<<10)
	lab := &Lab{image: image, config: config}
	if err := lab.makeDisks(ctx); err != nil {
		return nil, errors.Join(err, lab.Close())
	}
	return lab, nil
}

func (l *Lab) makeDisks(ctx context.Context) error {
	for range 1 + len(l.config.Shares) {
		disk, err := unnamedFile()
		if err != nil {
			return err
		}
		l.disks = append(l.disks, disk)
	}
	if err := l.image.copyRoot(ctx, procPath(l.disks[0]), l.config.DiskMiB); err != nil {
		return fmt.Errorf("make a root disk of %d MiB: %w", l.config.DiskMiB, err)
	}
	for i, share := range l.config.Shares {
		if err := l.image.copyShare(ctx, procPath(l.disks[1+i]), share.Dir); err != nil {
			return fmt.Errorf("copy share %q: %w", share.Name, err)
		}
	}
	return nil
}

// Close discards the disks. Kill the running machine first.
func (l *Lab) Close() error {
	var errs []error
	for _, disk := range l.disks {
		errs = append(errs, disk.Close())
	}
	l.disks = nil
	return errors.Join(errs...)
}
