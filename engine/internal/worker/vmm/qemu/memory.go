package qemu

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	pageSize = 4096
	// The bits of an entry of /proc/PID/pagemap.
	pagePresent  = 1 << 63
	pageSwapped  = 1 << 62
	pageFromFile = 1 << 61
	entrySize    = 8
	// batchPages is small enough for a batch to stay in a core's cache.
	batchPages = 128
)

// guestMemory reads the pages that a process has written in its private mapping of a file. All others are still the
// file's, or are free in the guest.
type guestMemory struct {
	pid     int
	pagemap *os.File
	batches []batch
}

// batch is a range of the process's addresses that shows the file from some offset on.
type batch struct {
	address, offset int64
	pages           int
}

func openGuestMemory(pid int, file string) (*guestMemory, error) {
	maps, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	if err != nil {
		return nil, err
	}
	g := &guestMemory{pid: pid}
	for line := range strings.Lines(string(maps)) {
		if !strings.HasSuffix(line, file+"\n") {
			continue
		}
		var start, end, offset int64
		var permissions string
		if _, err := fmt.Sscanf(line, "%x-%x %s %x", &start, &end, &permissions, &offset); err != nil {
			return nil, err
		}
		for at := start; at < end; at += batchPages * pageSize {
			pages := min(batchPages, int((end-at)/pageSize))
			g.batches = append(g.batches, batch{address: at, offset: offset + at - start, pages: pages})
		}
	}
	if len(g.batches) == 0 {
		return nil, fmt.Errorf("process %d does not map %s", pid, file)
	}
	g.pagemap, err = os.Open(fmt.Sprintf("/proc/%d/pagemap", pid))
	return g, err
}

// close fails if the process has ended, since reads by its pid may then have reached another. The pagemap stays bound
// to the process that it was opened for.
func (g *guestMemory) close() error {
	_, err := g.pagemap.ReadAt(make([]byte, entrySize), 0)
	return errors.Join(err, g.pagemap.Close())
}

// pageSet marks pages of a batch.
type pageSet [batchPages]bool

// runs yields each range of adjacent pages in the set, as offsets in bytes from the start of the batch.
func (s *pageSet) runs(yield func(start, end int) bool) {
	for page := 0; page < batchPages; page++ {
		first := page
		for page < batchPages && s[page] {
			page++
		}
		if page > first && !yield(first*pageSize, page*pageSize) {
			return
		}
	}
}

// readWritten copies a batch's written pages to their places in data. A write made them anonymous.
func (g *guestMemory) readWritten(b batch, data []byte) (written pageSet, _ error) {
	var entries [batchPages * entrySize]byte
	if _, err := g.pagemap.ReadAt(entries[:b.pages*entrySize], b.address/pageSize*entrySize); err != nil {
		return written, err
	}
	for page := range b.pages {
		entry := binary.LittleEndian.Uint64(entries[page*entrySize:])
		written[page] = entry&(pagePresent|pageSwapped) != 0 && entry&pageFromFile == 0
	}
	for start, end := range written.runs {
		local := []unix.Iovec{{Base: &data[start], Len: uint64(end - start)}}
		remote := []unix.RemoteIovec{{Base: uintptr(b.address) + uintptr(start), Len: end - start}}
		if n, err := unix.ProcessVMReadv(g.pid, local, remote, 0); err != nil {
			return written, os.NewSyscallError("process_vm_readv", err)
		} else if n != end-start {
			return written, io.ErrUnexpectedEOF
		}
	}
	return written, nil
}
