package doctor

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"golang.org/x/sys/unix"

	"example.com/space/cluster/internal/assets"
	"example.com/space/cluster/internal/assets/firecracker"
	"example.com/space/engine/lib/hostprobe"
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
		ProbeKVM:     hostprobe.CreateVM,
		Home:         volume(homeDir),
		Cache:        volume(cacheDir),
		Reflinks:     hostprobe.HoldsPool(nearestFolder(homeDir)),
		QEMUCached:   has(assets.AssetQEMU),
	}
	host.Home.NoSparseFiles = hostprobe.LacksSparseFiles(nearestFolder(homeDir))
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
