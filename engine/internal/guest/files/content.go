package files

import (
	"errors"
	"io"
	"sync"

	"golang.org/x/sys/unix"

	"example.com/space/engine/lib/tarfs"
)

const (
	// cachedBytes is how much of a new file goes through the page cache. The rest goes straight to the disk,
	// which is faster, and does not fill the guest's memory.
	cachedBytes = 4 << 20
	// directBytes is the size of those writes, and of a huge page.
	directBytes = 2 << 20
)

type contentBuffer [256 << 10]byte

var contentBuffers = sync.Pool{New: func() any { return new(contentBuffer) }}

// writeContent fills an empty file.
func writeContent(fd int, content io.Reader) error {
	buffer := contentBuffers.Get().(*contentBuffer)
	defer contentBuffers.Put(buffer)
	if n, err := io.CopyBuffer(tarfs.RawFile(fd), io.LimitReader(content, cachedBytes), buffer[:]); err != nil || n < cachedBytes {
		return err
	}
	aligned, err := unix.Mmap(-1, 0, directBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return err
	}
	defer unix.Munmap(aligned) //nolint:errcheck // fails only for what is no mapping
	_ = unix.Madvise(aligned, unix.MADV_HUGEPAGE)
	setDirect(fd, true)
	defer setDirect(fd, false)
	for {
		n, err := readBlock(content, aligned)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if err := writeDirect(fd, aligned[:n]); err != nil || n < len(aligned) {
			return err
		}
	}
}

// readBlock replaces io.ReadFull, which returns the same error for a short last block as for a cut transfer.
func readBlock(content io.Reader, block []byte) (filled int, err error) {
	for filled < len(block) && err == nil {
		var n int
		n, err = content.Read(block[filled:])
		filled += n
	}
	return filled, err
}

// setDirect does nothing on a filesystem that always caches.
func setDirect(fd int, direct bool) {
	flags := 0
	if direct {
		flags = unix.O_DIRECT
	}
	_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFL, flags)
}

// writeDirect goes back to the cache for what is not whole blocks.
func writeDirect(fd int, data []byte) error {
	n, err := tarfs.RawFile(fd).Write(data)
	if errors.Is(err, unix.EINVAL) {
		setDirect(fd, false)
		_, err = tarfs.RawFile(fd).Write(data[n:])
	}
	return err
}
