package disk

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
)

func TestWriteSparse(t *testing.T) {
	content := append(append([]byte("start"), make([]byte, 8<<20)...), append([]byte("middle"), make([]byte, 1<<20+7)...)...)
	file, err := os.Create(filepath.Join(t.TempDir(), "image"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	size, err := WriteSparse(file, iotest.HalfReader(bytes.NewReader(content)))
	err = errors.Join(err, file.Truncate(size))
	written, _ := os.ReadFile(file.Name())
	if err != nil || size != int64(len(content)) || !bytes.Equal(written, content) {
		t.Fatalf("wrote %d of %d bytes: %v", size, len(content), err)
	}
	if info, _ := file.Stat(); info.Sys().(*syscall.Stat_t).Blocks*512 > 1<<20 {
		t.Error("the zeros take space")
	}
	cutShort := io.MultiReader(strings.NewReader("some"), iotest.ErrReader(io.ErrUnexpectedEOF))
	if _, err := WriteSparse(file, cutShort); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("a cut-off stream gave %v", err)
	}
}
