package archive

import (
	"archive/tar"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// endless is an archive that goes on until its reader gives up. Its files hold zeros.
func endless(t *testing.T, entry func(n int) tar.Header) io.Reader {
	reader, writer := io.Pipe()
	t.Cleanup(func() { reader.Close() })
	go func() {
		archive := tar.NewWriter(writer)
		for n := 0; ; n++ {
			header := entry(n)
			err := archive.WriteHeader(&header)
			if err == nil {
				_, err = archive.Write(make([]byte, min(header.Size, 1<<20)))
			}
			if err != nil {
				writer.CloseWithError(err)
				return
			}
		}
	}()
	return reader
}

func expectRefusal(t *testing.T, err error, why string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), why) {
		t.Fatalf("got %v, want %q", err, why)
	}
}

func TestAnEndlessArchiveLeavesLimitsOnTheDisk(t *testing.T) {
	const blocks, blockBytes = 100, 1024
	dest, small := t.TempDir(), newLimits()
	small.measure = func(_ int, disk *unix.Statfs_t) error {
		files, err := os.ReadDir(dest) // with the empty one that is asked about
		*disk = unix.Statfs_t{Blocks: blocks, Bsize: blockBytes, Bavail: uint64(blocks + 1 - len(files))}
		return err
	}
	files := endless(t, func(n int) tar.Header { return tar.Header{Name: fmt.Sprint(n), Size: blockBytes} })
	expectRefusal(t, unpack(files, Target{dest, Contents, Contents}, nil, small), "fill this disk")
	if written, _ := os.ReadDir(dest); len(written) != blocks*9/10 {
		t.Errorf("%d of %d blocks are taken", len(written), blocks)
	}
}

func TestAFileThatCannotFitIsNotBegun(t *testing.T) {
	dest := t.TempDir()
	huge := endless(t, func(int) tar.Header { return tar.Header{Name: "huge", Size: 1 << 60} })
	expectRefusal(t, Unpack(huge, Target{dest, Contents, Contents}, nil), "fill this disk")
	if left, _ := os.ReadDir(dest); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
}

func TestEndlessNamesEndTheCopy(t *testing.T) {
	for kind, entry := range map[string]func(int) tar.Header{
		"files":   func(n int) tar.Header { return tar.Header{Name: fmt.Sprint(n)} },
		"devices": func(n int) tar.Header { return tar.Header{Name: fmt.Sprint(n), Typeflag: tar.TypeChar} },
		"parents": func(n int) tar.Header { return tar.Header{Name: fmt.Sprint(n, strings.Repeat("/a", 200))} },
	} {
		t.Run(kind, func(t *testing.T) {
			const names = 100
			dest, small := t.TempDir(), newLimits()
			small.namesBytes = names * nameOverheadBytes
			expectRefusal(t, unpack(endless(t, entry), Target{dest, Contents, Contents}, nil, small), "too many files")
			if made := len(describe(t, dest)); made > names {
				t.Errorf("%d were made", made)
			}
		})
	}
}

func TestAPathThatNoProgramCouldOpenIsRefused(t *testing.T) {
	dest := t.TempDir()
	deep := tarOf(t, tar.Header{Name: strings.Repeat("a/", maxPathBytes) + "f"})
	expectRefusal(t, Unpack(deep, Target{dest, Contents, Contents}, nil), "longer than")
	if left, _ := os.ReadDir(dest); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
}
