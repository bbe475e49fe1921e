package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"golang.org/x/sys/unix"

	"example.com/space/cluster/internal/assets"
	"example.com/space/cluster/internal/assets/firecracker"
)

// ThisHost describes the machine that this process runs on, for a home and a cache in these folders.
func ThisHost(ctx context.Context, homeDir, cacheDir string) (Host, error) {
	cache, err := assets.OpenCache(cacheDir)
	if err != nil {
		return Host{}, err
	}
	has := func(wanted ...assets.Asset) bool { return len(cache.Missing(wanted...)) == 0 }
	host := Host{
		Root:         os.DirFS("/"),
		Architecture: runtime.GOARCH,
		IsRoot:       os.Geteuid() == 0,
		Getenv:       os.Getenv,
		ProbeKVM:     probeKVM,
		Home:         volume(homeDir),
		Cache:        volume(cacheDir),
		Reflinks:     reflinks(nearestFolder(homeDir)),
		QEMUCached:   has(assets.AssetQEMU),
	}
	programs, found, err := firecracker.Find(ctx)
	switch {
	case err != nil:
		host.FirecrackerErr = err
	case found:
		host.Firecracker = fmt.Sprintf("version %v, at %s", programs.Version, programs.Firecracker)
	case has(assets.AssetFirecracker):
		host.Firecracker = "the pinned release is in the cache"
	}
	hasVMM := host.QEMUCached || host.Firecracker != "" && host.KVM() == nil
	host.CacheFilled = hasVMM && has(assets.AssetKernel, assets.AssetBaseTemplate)
	return host, nil
}

func probeKVM() error {
	const createVM = 0xAE01
	device, err := os.OpenFile("/dev/kvm", os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer device.Close()
	for {
		vm, err := unix.IoctlRetInt(int(device.Fd()), createVM)
		if err == nil {
			return unix.Close(vm)
		}
		if !errors.Is(err, unix.EINTR) {
			return fmt.Errorf("create a VM: %w", err)
		}
	}
}

func nearestFolder(dir string) string {
	for dir != filepath.Dir(dir) {
		if _, err := os.Stat(dir); err == nil {
			break
		}
		dir = filepath.Dir(dir)
	}
	return dir
}

func volume(dir string) Volume {
	var stat unix.Statfs_t
	err := unix.Statfs(nearestFolder(dir), &stat)
	return Volume{Dir: dir, FreeBytes: stat.Bavail * uint64(stat.Bsize), NoExec: stat.Flags&unix.ST_NOEXEC != 0, Err: err}
}

// reflinks tries a clone between two files that have no name, so that it leaves no trace.
func reflinks(dir string) bool {
	var files [2]int
	for i := range files {
		fd, err := unix.Open(dir, unix.O_TMPFILE|unix.O_RDWR|unix.O_CLOEXEC, 0o600)
		if err != nil {
			return false
		}
		defer unix.Close(fd)
		files[i] = fd
	}
	_, err := unix.Write(files[0], make([]byte, 4096))
	return err == nil && unix.IoctlFileClone(files[1], files[0]) == nil
}
