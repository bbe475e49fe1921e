package assets

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/space/cluster/internal/assets/firecracker"
)

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	return string(must(os.ReadFile(path))(t))
}

func write(t *testing.T, path, content string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o755))
}

// smallCache has a kernel and a QEMU of a few bytes.
func smallCache(t *testing.T) (*Cache, RuntimeOptions) {
	t.Helper()
	cache := must(OpenCache(t.TempDir()))(t)
	for _, name := range []string{"vmlinux", "release", "modules.img", "no-modules.img", "boot-modules/01-a.ko"} {
		write(t, filepath.Join(cache.store.Path(kernelKey()), name), name)
	}
	write(t, filepath.Join(cache.store.Path(qemuKey()), "version"), "10")
	agent := filepath.Join(t.TempDir(), "agent")
	write(t, agent, "first")
	return cache, RuntimeOptions{GuestAgent: agent}
}

func install(t *testing.T, cache *Cache, dest string, opts RuntimeOptions, wantChange bool) {
	t.Helper()
	current := cache.RuntimeCurrent(dest, opts)
	changed := must(cache.InstallRuntime(t.Context(), dest, opts, nil))(t)
	if changed != wantChange || current == wantChange {
		t.Fatalf("current was %v and changed is %v; wanted a change: %v", current, changed, wantChange)
	}
}

func wantNames(t *testing.T, dir string, want ...string) {
	t.Helper()
	var got []string
	for _, file := range must(os.ReadDir(dir))(t) {
		got = append(got, file.Name())
	}
	if !slices.Equal(got, want) {
		t.Errorf("%s holds %v, want %v", dir, got, want)
	}
}

func TestMissingCreatesNothing(t *testing.T) {
	dir := t.TempDir()
	all := []Asset{AssetKernel, AssetQEMU, AssetBaseTemplate}
	if got := must(OpenCache(filepath.Join(dir, "cache")))(t).Missing(all...); !slices.Equal(got, all) {
		t.Errorf("an empty cache misses %v", got)
	}
	wantNames(t, dir)
	cache, _ := smallCache(t)
	if got := cache.Missing(all...); !slices.Equal(got, []Asset{AssetBaseTemplate}) {
		t.Errorf("a cache without base misses %v", got)
	}
}

func TestInstallRuntimeReplacesOnlyWhatChanged(t *testing.T) {
	cache, opts := smallCache(t)
	dest := filepath.Join(t.TempDir(), "runtime")
	install(t, cache, dest, opts, true)
	wantNames(t, dest, installDir, "kernel", "qemu", "space-guest")
	wantNames(t, dest+"/kernel", "boot-modules", "modules.img", "release", "vmlinux")
	install(t, cache, dest, opts, false)

	jail := must(os.Stat(dest + "/qemu"))(t)
	write(t, opts.GuestAgent, "other")
	install(t, cache, dest, opts, true)
	if read(t, dest+"/space-guest") != "other" || !os.SameFile(jail, must(os.Stat(dest+"/qemu"))(t)) {
		t.Error("a new agent must be installed, and leave the root of running VMs alone")
	}

	check(t, os.RemoveAll(dest+"/kernel"))
	install(t, cache, dest, opts, true)
}

func TestInstallRuntimeSwitchesVMM(t *testing.T) {
	cache, opts := smallCache(t)
	dest, programs := t.TempDir(), t.TempDir()
	write(t, programs+"/firecracker", "#!/bin/sh\necho Firecracker v1.16.1")
	write(t, programs+"/jailer", "#!/bin/sh\necho Jailer v1.16.1")
	t.Setenv(firecracker.DirEnv, programs)
	install(t, cache, dest, opts, true)
	opts.Firecracker = true
	install(t, cache, dest, opts, true)
	wantNames(t, dest, installDir, "firecracker", "kernel", "space-guest")
	wantNames(t, dest+"/firecracker", "firecracker", "jailer", "version")
	install(t, cache, dest, opts, false)
}

func TestInstallRuntimeKeepsTheOldKernelWhenTheNewIsBad(t *testing.T) {
	cache, opts := smallCache(t)
	dest := t.TempDir()
	install(t, cache, dest, opts, true)
	bad := opts
	bad.Kernel = opts.GuestAgent
	if _, err := cache.InstallRuntime(t.Context(), dest, bad, nil); err == nil || !strings.Contains(err.Error(), "not a Linux kernel") {
		t.Fatalf("got %v", err)
	}
	install(t, cache, dest, opts, false)
}

func TestAnotherKernelGetsNoModulesOfDebians(t *testing.T) {
	debianKernel := must(realCache(t).Kernel(t.Context(), nil))(t)
	cache, opts := smallCache(t)
	opts.Kernel = debianKernel + "/vmlinux"
	dest := t.TempDir()
	install(t, cache, dest, opts, true)
	wantNames(t, dest+"/kernel/boot-modules")
	if read(t, dest+"/kernel/release") != read(t, debianKernel+"/release") || read(t, dest+"/kernel/modules.img") != "no-modules.img" {
		t.Error("the release must be the new kernel's, and the image of modules empty")
	}
}
