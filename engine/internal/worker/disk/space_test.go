package disk_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"example.com/space/engine/internal/worker/disk"
	"example.com/space/engine/internal/worker/disk/disktest"
	"example.com/space/engine/lib/durable"
)

func TestSharedBlocksCountOnce(t *testing.T) {
	const mib = 1 << 20
	dir := disktest.Pool(t)
	original, clone, link := filepath.Join(dir, "original"), filepath.Join(dir, "clone"), filepath.Join(dir, "link")
	err := errors.Join(
		disktest.Write(original, 100*mib, bytes.Repeat([]byte{1}, 4*mib)), disk.Clone(original, clone),
		disktest.Write(clone, 100*mib, bytes.Repeat([]byte{2}, mib)), durable.Sync(clone), os.Link(clone, link))
	if err != nil {
		t.Fatal(err)
	}
	got, err := disk.UsageByOwner(t.Context(), [][]string{{original}, {clone}, {link}, {dir}})
	if want := []int64{4 * mib, mib, 0, 0}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v, want %v", got, err, want)
	}
}
