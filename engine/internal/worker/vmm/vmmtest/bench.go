// Package vmmtest is the conformance suite of the VMM drivers, and the real host that it runs them on.
package vmmtest

import (
	"context"
	"crypto/rand"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/internal/worker/bootsnapshot"
	"example.com/space/engine/internal/worker/bundle"
	"example.com/space/engine/internal/worker/disk"
	"example.com/space/engine/internal/worker/jail"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/lib/hostprobe"
)

// RuntimeVariable names the folder that cluster/internal/testruntime lays out.
const RuntimeVariable = "SPACE_TEST_RUNTIME"

// Bench is a pool, cgroups and a bundle, which are removed when the test ends.
type Bench struct {
	*machine.Host
	// Dir is a folder in the pool for the test's own files.
	Dir string
	// Image is the base template's disk.
	Image    string
	Manifest engine.Manifest
}

// Source returns the runtime of that VMM, or skips the test and says what it lacks. A runtime that this
// host could run must be there.
func Source(t testing.TB, name engine.VMMName) bundle.Source {
	t.Helper()
	source := bundle.Source{Dir: filepath.Join(os.Getenv(RuntimeVariable), string(name)), VMM: name, Emulated: !hostprobe.KVMWorks()}
	_, missing := os.Stat(source.Dir)
	switch {
	case os.Getenv(RuntimeVariable) == "":
		t.Skipf("needs root and %s: run `make test`", RuntimeVariable)
	case source.Emulated && name == engine.VMMFirecracker:
		t.Skip("Firecracker needs a working /dev/kvm: run `make test-kvm`")
	case os.Geteuid() != 0:
		t.Fatal("needs root: run `make test`")
	case missing != nil:
		t.Fatalf("%v: run `make runtime`", missing)
	}
	return source
}

// BaseTemplate returns the manifest of base, the digest of its release, and its compressed disk.
func BaseTemplate(t testing.TB) (engine.Manifest, engine.Digest, io.Reader) {
	t.Helper()
	dir := filepath.Join(os.Getenv(RuntimeVariable), "base")
	data, err := os.ReadFile(filepath.Join(dir, "manifest.json"))
	Must(t, err)
	manifest, digest, err := engine.ParseManifest(data)
	Must(t, err)
	compressed, err := os.Open(filepath.Join(dir, "rootfs.ext4.zst"))
	Must(t, err)
	t.Cleanup(func() { compressed.Close() })
	return manifest, digest, compressed
}

// Open sets up a bench for that VMM.
func Open(t testing.TB, name engine.VMMName) *Bench {
	t.Helper()
	source := Source(t, name)
	pool := disk.PoolIn(t.TempDir())
	Must(t, pool.Mount(t.Context()))
	t.Cleanup(func() { Must(t, pool.Unmount()) })
	cgroups, err := jail.FindCgroups("space-test-" + rand.Text())
	Must(t, err)
	t.Cleanup(func() { Must(t, cgroups.Remove()) })
	Must(t, cgroups.Prepare())

	host := &machine.Host{
		Dir: filepath.Join(pool.Dir(), "machines"), Cgroups: cgroups,
		Bundles: bundle.Dir(filepath.Join(pool.Dir(), "kits")),
	}
	host.Bundle, err = host.Bundles.Install(source)
	Must(t, err)
	manifest, _, compressed := BaseTemplate(t)
	bench := &Bench{Host: host, Dir: pool.Dir(), Image: filepath.Join(pool.Dir(), "base.ext4"), Manifest: manifest}
	Must(t, bootsnapshot.Unpack(compressed, manifest.Rootfs, bench.Image))
	return bench
}

// Run runs a command as root, and returns its output and its exit.
func Run(ctx context.Context, guest *guestapi.Client, command ...string) (string, engine.Exit, error) {
	var text strings.Builder
	exit, err := guest.RunTo(ctx, engine.CreateCommand{Command: command, User: "root"}, &text)
	return text.String(), exit, err
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
