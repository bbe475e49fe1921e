// Package disktest gives tests a real pool, and files in it.
package disktest

import (
	"errors"
	"os"
	"testing"

	"example.com/space/engine/internal/worker/disk"
)

// Pool returns the folder of a pool that ends with the test.
func Pool(t testing.TB) string {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("mounting a pool needs root")
	}
	pool := disk.PoolIn(t.TempDir())
	if err := pool.Mount(t.Context()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := pool.Unmount(); err != nil {
			t.Error(err)
		}
	})
	return pool.Dir()
}

// Write puts data at an offset of a file, which it creates if necessary.
func Write(path string, offset int64, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(data, offset)
	return errors.Join(err, file.Close())
}

// Flip changes the byte at an offset of a file.
func Flip(path string, offset int64) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	var one [1]byte
	if _, err := file.ReadAt(one[:], offset); err != nil {
		return err
	}
	return Write(path, offset, []byte{^one[0]})
}
