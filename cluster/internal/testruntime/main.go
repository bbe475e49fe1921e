// Command testruntime lays out what the engine's VM tests boot, in the folder that SPACE_TEST_RUNTIME then names:
// a runtime for each VMM that can be had, under the VMM's name, and the base template.
// Given spaced too, it also fills the cache with the engine's image, which the Kind rig could not download,
// and writes it as image.tar for the KVM lab. With --stock, it only fills the cache with stock templates' packages.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"

	"example.com/space/cluster/internal/assets"
	"example.com/space/cluster/internal/image"
	"example.com/space/engine/lib/hostprobe"
)

func main() {
	if len(os.Args) != 3 && len(os.Args) != 4 {
		fmt.Fprintln(os.Stderr, "usage: testruntime PATH-OF-SPACE-GUEST FOLDER [PATH-OF-SPACED] | testruntime --stock NAME[,NAME...]")
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	var err error
	if os.Args[1] == "--stock" {
		err = installStock(ctx, strings.Split(os.Args[2], ","))
	} else if err = layOut(ctx, os.Args[1], os.Args[2]); err == nil && len(os.Args) == 4 {
		err = buildImage(ctx, os.Args[1], os.Args[3], filepath.Join(os.Args[2], "image.tar"))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "testruntime:", err)
		os.Exit(1)
	}
}

func installStock(ctx context.Context, names []string) error {
	cache, err := assets.OpenCache("")
	for i := 0; err == nil && i < len(names); i++ {
		_, err = cache.BaseWith(ctx, names[i], func(string) {})
	}
	return err
}

// wantsFirecracker is true where `space up` would run it, and where the KVM lab is to.
func wantsFirecracker() bool { return hostprobe.KVMWorks() || os.Getenv("SPACE_FIRECRACKER_DIR") != "" }

func layOut(ctx context.Context, agent, dir string) error {
	quiet := func(string) {}
	cache, err := assets.OpenCache("")
	if err != nil {
		return err
	}
	if _, err := cache.InstallRuntime(ctx, filepath.Join(dir, "qemu"), assets.RuntimeOptions{GuestAgent: agent}, quiet); err != nil {
		return err
	}
	base, err := cache.BaseTemplate(ctx, quiet)
	if err != nil {
		return err
	}
	baseCopy, firecracker := filepath.Join(dir, "base"), filepath.Join(dir, "firecracker")
	if err := errors.Join(os.RemoveAll(baseCopy), os.CopyFS(baseCopy, os.DirFS(base)), os.RemoveAll(firecracker)); err != nil {
		return err
	}
	if wantsFirecracker() {
		_, err = cache.InstallRuntime(ctx, firecracker, assets.RuntimeOptions{Firecracker: true, GuestAgent: agent}, quiet)
	}
	return err
}

func buildImage(ctx context.Context, agent, spaced, archivePath string) error {
	cache, err := assets.OpenCache("")
	if err != nil {
		return err
	}
	firecracker := wantsFirecracker()
	built, err := image.Build(ctx, cache, image.Options{Spaced: spaced, GuestAgent: agent, QEMU: !firecracker,
		Firecracker: firecracker}, nil)
	if err != nil {
		return err
	}
	archive, err := os.Create(archivePath)
	if err != nil {
		return err
	}
	return errors.Join(built.WriteArchive(archive), archive.Close())
}
