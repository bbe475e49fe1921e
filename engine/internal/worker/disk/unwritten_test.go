package disk

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"example.com/space/engine/lib/durable"
)

// Other programs change the free space of the machine's own disk, so the pool is on a filesystem of its own.
func TestWritesCountOnceOnTheirWayToTheDisk(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("mounting a pool needs root")
	}
	const size, metadata = 64 << 20, 8 << 20
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	image, pool := filepath.Join(t.TempDir(), "disk"), PoolIn(t.TempDir())
	must(Blank(t.Context(), image, 1024))
	device, err := attachLoop(image)
	must(err)
	must(errors.Join(unix.Mount(device.Name(), pool.dataDir, "ext4", 0, ""), device.Close()))
	defer func() { must(unix.Unmount(pool.dataDir, unix.MNT_DETACH)) }()
	must(pool.Mount(t.Context()))
	defer func() { must(pool.Unmount()) }()

	before, err := pool.FreeBytes()
	must(err)
	file := filepath.Join(pool.Dir(), "file")
	for _, step := range []struct {
		name string
		do   func() error
	}{
		{"written", func() error { return os.WriteFile(file, make([]byte, size), 0o600) }},
		{"synced", func() error { return durable.Sync(file) }},
		{"committed", pool.Settle},
	} {
		must(step.do())
		free, err := pool.FreeBytes()
		must(err)
		if taken := before - free; taken < size-metadata || taken > size+metadata {
			t.Errorf("once %s, %d MiB count as %d MiB", step.name, size>>20, taken>>20)
		}
	}
}
