package assets

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"example.com/space/cluster/internal/assets/debian"
	"example.com/space/cluster/internal/assets/entry"
	"example.com/space/engine"
)

const (
	nobody   = 65534
	hungBoot = 8 * time.Minute
)

// realCache is the user's own, so that Debian is bootstrapped once and not on every run.
func realCache(t *testing.T) *Cache {
	t.Helper()
	if testing.Short() || os.Geteuid() != 0 {
		t.Skip("needs root, and no -short")
	}
	if err := debian.CheckHost(); err != nil {
		t.Skip(err)
	}
	return must(OpenCache(""))(t)
}

func TestBaseBootsOnTheKernelInQEMUsTree(t *testing.T) {
	cache, dest := realCache(t), t.TempDir()
	init := filepath.Join(t.TempDir(), "init")
	build := exec.CommandContext(t.Context(), "go", "build", "-o", init, "./testdata/init")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	must(cache.InstallRuntime(t.Context(), dest, RuntimeOptions{GuestAgent: init}, nil))(t)
	vm, kernel := filepath.Join(dest, "qemu/vm"), filepath.Join(dest, "kernel")
	modules := must(filepath.Glob(kernel + "/boot-modules/*.ko"))(t)
	write(t, vm+"/initramfs", cpio(t, append(modules, init, "testdata/check.sh")))
	check(t, os.Link(kernel+"/vmlinux", vm+"/vmlinux"), os.Link(kernel+"/modules.img", vm+"/modules.img"))
	unpackTemplate(t, must(cache.BaseTemplate(t.Context(), nil))(t), vm+"/disk")
	check(t, os.Truncate(vm+"/disk", 1<<40), os.Chown(vm+"/disk", nobody, nobody))

	ctx, cancel := context.WithTimeout(t.Context(), hungBoot)
	defer cancel()
	qemu := exec.CommandContext(ctx, "/usr/bin/qemu-system-x86_64",
		"-M", "microvm,acpi=on", "-accel", "tcg", "-cpu", "max", "-m", "1024", "-nodefaults", "-no-reboot",
		"-display", "none", "-serial", "stdio", "-kernel", "/vm/vmlinux", "-initrd", "/vm/initramfs",
		// Calibrating the clock hangs on a busy host. No check depends on its rate.
		"-append", "console=ttyS0 quiet panic=-1 reboot=t tsc_early_khz=2500000 tsc=reliable no_timer_check",
		"-drive", "id=a,if=none,format=raw,cache=unsafe,file=/vm/disk", "-device", "virtio-blk-device,drive=a",
		"-drive", "id=b,if=none,format=raw,readonly=on,file=/vm/modules.img", "-device", "virtio-blk-device,drive=b")
	qemu.Dir = "/"
	qemu.SysProcAttr = &syscall.SysProcAttr{
		Chroot:     filepath.Join(dest, "qemu"),
		Credential: &syscall.Credential{Uid: nobody, Gid: nobody},
		Pdeathsig:  syscall.SIGKILL,
	}
	console, err := qemu.CombinedOutput()
	release := strings.TrimSpace(read(t, kernel+"/release"))
	if err != nil || !bytes.Contains(console, []byte("every check passed")) || !bytes.Contains(console, []byte("kernel="+release)) {
		t.Fatalf("QEMU: %v\n%s", err, console)
	}
}

// unpackTemplate also holds the image to its manifest.
func unpackTemplate(t *testing.T, dir, dst string) {
	t.Helper()
	manifest, _, err := engine.ParseManifest([]byte(read(t, filepath.Join(dir, ManifestFile))))
	check(t, err)
	packed := read(t, filepath.Join(dir, RootfsFile))
	decoder := must(zstd.NewReader(strings.NewReader(packed)))(t)
	defer decoder.Close()
	check(t, entry.WriteFile(dst, decoder, 0o644))
	got := engine.Rootfs{
		Digest:    engine.Digest("sha256:" + must(entry.HashFile(filepath.Join(dir, RootfsFile)))(t)),
		Size:      int64(len(packed)),
		ImageSize: must(os.Stat(dst))(t).Size(),
	}
	if got != manifest.Rootfs {
		t.Fatalf("the image is %+v, and its manifest says %+v", got, manifest.Rootfs)
	}
}

func cpio(t *testing.T, files []string) string {
	t.Helper()
	var archive strings.Builder
	pad := func(text string) { archive.WriteString(text + "\x00\x00\x00"[:-(archive.Len()+len(text))&3]) }
	add := func(name, content string) {
		pad(fmt.Sprintf("070701%08x%08x%016x%08x%08x%08x%032x%08x%08x%s\x00", 0, 0o100755, 0, 1, 0, len(content), 0, len(name)+1, 0, name))
		pad(content)
	}
	for _, file := range files {
		add(filepath.Base(file), read(t, file))
	}
	add("TRAILER!!!", "")
	// Whole pages reach the very top of the guest's memory, and so would overwrite any ACPI tables there.
	return archive.String() + strings.Repeat("\x00", -archive.Len()&4095)
}

func TestRootTarHoldsThePackagesAndNothingOfTheBuild(t *testing.T) {
	cache := realCache(t)
	spec := RootSpec{Name: "test", Prepare: "test ! -e /usr/bin/less", Packages: []string{"less"}, Setup: "less --version >/etc/made"}
	file := must(os.Open(must(cache.RootTar(t.Context(), spec, nil))(t)))(t)
	defer func() { _ = file.Close() }()
	sizes := map[string]int64{}
	for files := tar.NewReader(file); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		check(t, err)
		sizes[header.Name] = header.Size
	}
	if sizes["./usr/bin/less"] == 0 || sizes["./etc/made"] == 0 || !cache.HasRootTar(spec) {
		t.Error("the root lacks its package or the work of its script")
	}
	for _, name := range []string{"./etc/resolv.conf", "./etc/hosts", "./etc/hostname", "./run/build/apt.conf", "./usr/sbin/policy-rc.d"} {
		if sizes[name] != 0 {
			t.Errorf("the root holds %s", name)
		}
	}
}

func TestAFailedRootSaysWhyAndLeavesNothing(t *testing.T) {
	cache := realCache(t)
	spec := RootSpec{Name: "test", Prepare: "echo the cause >&2; false"}
	_, err := cache.RootTar(t.Context(), spec, nil)
	if err == nil || !strings.Contains(err.Error(), "the cause") {
		t.Fatalf("got %v", err)
	}
	if _, err := os.Stat(cache.store.PrivatePath("work", string(spec.tarKey()))); err == nil || cache.HasRootTar(spec) {
		t.Error("the failed build left files")
	}
}
