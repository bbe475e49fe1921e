package disk

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

// blocksOf splits extents into blocks, since only FIEMAP merges adjacent ones.
func blocksOf(extents []Extent) (blocks []Extent) {
	for _, e := range extents {
		for at := e.Start; at < e.End; at += 4096 {
			block := Extent{Start: at, Opaque: e.Opaque, unplaced: e.unplaced}
			if !e.Opaque {
				block.Physical = e.Physical + at - e.Start
			}
			blocks = append(blocks, block)
		}
	}
	return blocks
}

func TestBtrfsItemsAgreeWithFiemap(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("mounting a pool needs root")
	}
	must := func(errs ...error) {
		t.Helper()
		if err := errors.Join(errs...); err != nil {
			t.Fatal(err)
		}
	}
	pool := PoolIn(t.TempDir())
	must(pool.Mount(t.Context()))
	t.Cleanup(func() { must(pool.Unmount()) })
	var stat unix.Statfs_t
	if must(unix.Statfs(pool.Dir(), &stat)); stat.Type != unix.BTRFS_SUPER_MAGIC {
		t.Skip("the pool is not btrfs")
	}
	random := rand.New(rand.NewPCG(1, 1))
	// The larger files have more extents than one search returns.
	for name, edits := range map[string]int{"inline": 0, "plain": 3000, "compressed": 3000} {
		file, err := os.Create(filepath.Join(pool.Dir(), name))
		must(err)
		defer file.Close()
		fd := int(file.Fd())
		if name == "compressed" {
			must(unix.Fsetxattr(fd, "btrfs.compression", []byte("zstd"), 0))
		}
		_, err = file.WriteString("the start")
		must(err)
		for i := range edits {
			offset, length := random.Int64N(20_000)*4096, (1+random.Int64N(4))*4096
			switch i % 8 {
			case 0:
				err = unix.Fallocate(fd, unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, offset, length)
			case 1:
				err = unix.Fallocate(fd, 0, offset, length)
			default:
				_, err = file.WriteAt(bytes.Repeat([]byte{1}, int(length)), offset)
			}
			if must(err); i%1000 == 500 {
				must(file.Sync())
			}
		}
		must(unix.Syncfs(fd))
		var mapped []Extent
		for extent, err := range Extents(file) {
			must(err)
			mapped = append(mapped, extent)
		}
		items, err := new(btrfsSearch).extents(file, VersionOf(file.Name()).Inode)
		must(err)
		got, want := blocksOf(items), blocksOf(mapped)
		if len(want) == 0 || !slices.Equal(got, want) {
			t.Errorf("%s: the items have %d blocks, which differ from FIEMAP's %d", name, len(got), len(want))
		}
	}

	const size = 1 << 20
	pending := filepath.Join(pool.Dir(), "pending")
	must(os.WriteFile(pending, bytes.Repeat([]byte{1}, size), 0o600))
	if used := Usage(pending); used != size {
		t.Errorf("a file that is not written out uses %d bytes", used)
	}
	must(Clone(pending, pending+".clone"))
	if used := Usage(pending, pending+".clone"); used != size {
		t.Errorf("a file and its clone use %d bytes", used)
	}
}
