package disk

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestWritesCountBeforeTheyReachTheDisk(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("mounting a pool needs root")
	}
	const size = 32 << 20
	pool := PoolIn(t.TempDir())
	if err := errors.Join(pool.format(t.Context()), pool.Mount(t.Context())); err != nil {
		t.Fatal(err)
	}
	writeErr := os.WriteFile(filepath.Join(pool.Dir(), "file"), make([]byte, size), 0o600)
	unwritten := pool.unwrittenBytes()
	var image unix.Stat_t
	statErr := unix.Stat(pool.image(), &image)
	if err := errors.Join(writeErr, statErr, pool.Unmount()); err != nil {
		t.Fatal(err)
	}
	if unwritten+image.Blocks*512 < size {
		t.Errorf("after a write of %d bytes, %d count as unwritten and the image has %d", size, unwritten, image.Blocks*512)
	}
}
