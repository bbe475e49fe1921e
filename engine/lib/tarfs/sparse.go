package tarfs

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A sparse entry in GNU's PAX format 1.0 has its name and size in records. Its data starts with a map, which is padded to
// whole blocks: the count of extents, and each one's offset and length, a number to a line. The extents' bytes follow.
const (
	sparseRecords = "GNU.sparse."
	// maxMapBytes is the longest map that tar.Reader takes, and maxExtents is how many are sure to fit.
	maxMapBytes = 1 << 20
	maxExtents  = 25_000
)

// extent is a part of a file that is not a hole.
type extent struct{ offset, length int64 }

func totalLength(data []extent) (total int64) {
	for _, part := range data {
		total += part.length
	}
	return total
}

// IsSparse reports whether an entry was stored in one of GNU's sparse formats.
func IsSparse(header *tar.Header) bool {
	for key := range header.PAXRecords {
		if strings.HasPrefix(key, sparseRecords) {
			return true
		}
	}
	return header.Typeflag == tar.TypeGNUSparse
}

// findData maps the first size bytes of a file, and leaves its offset at 0. With too many extents, the last one takes in
// the rest of the file, and writeSparse finds its holes again.
func findData(fd int, size int64) (data []extent, sparse bool) {
	defer unix.Seek(fd, 0, io.SeekStart) //nolint:errcheck // if this fails, so did the others
	for end := int64(0); end < size; {
		start, err := unix.Seek(fd, end, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) || err == nil && start >= size {
			break
		}
		if err == nil {
			end, err = unix.Seek(fd, start, unix.SEEK_HOLE)
		}
		if err != nil || end <= start {
			return nil, false
		}
		if end > size || len(data) == maxExtents-1 {
			end = size
		}
		data = append(data, extent{start, end - start})
	}
	return data, totalLength(data) < size
}

// writeSparseHeader writes the header and the map.
func (p *Packer) writeSparseHeader(header *tar.Header, data []extent) error {
	// An empty extent at the end tells GNU tar of a last hole.
	dataMap := fmt.Appendf(nil, "%d\n", len(data)+1)
	for _, part := range data {
		dataMap = fmt.Appendf(dataMap, "%d\n%d\n", part.offset, part.length)
	}
	dataMap = fmt.Appendf(dataMap, "%d\n0\n", header.Size)
	dataMap = append(dataMap, zeros[:padding(int64(len(dataMap)))]...)

	SetRecord(header, sparseRecords+"major", "1")
	SetRecord(header, sparseRecords+"minor", "0")
	SetRecord(header, sparseRecords+"name", header.Name)
	SetRecord(header, sparseRecords+"realsize", strconv.FormatInt(header.Size, 10))
	// A tool that does not know the format must not unpack the map and the extents under the file's name.
	header.Name, header.Size = "GNUSparseFile.0/file", int64(len(dataMap))+totalLength(data)
	if err := p.writeHeader(header); err != nil {
		return err
	}
	_, err := p.out.Write(dataMap)
	return err
}

// parseMap finds the map at the end of what tar.Reader has read for an entry's header.
func parseMap(read []byte, size int64) (data []extent, ok bool) {
	start := len(read)
	for start >= blockBytes && len(bytes.Trim(read[start-blockBytes:start], "0123456789\n\x00")) == 0 {
		start -= blockBytes
	}
	lines := strings.Split(string(read[start:]), "\n")
	count, err := strconv.Atoi(lines[0])
	if err != nil || count > (len(lines)-1)/2 {
		return nil, false
	}
	var end int64
	for i := range count {
		offset, offsetErr := strconv.ParseInt(lines[1+2*i], 10, 64)
		length, lengthErr := strconv.ParseInt(lines[2+2*i], 10, 64)
		if offsetErr != nil || lengthErr != nil || offset < end || length > size-offset {
			return nil, false
		}
		data, end = append(data, extent{offset, length}), offset+length
	}
	return data, true
}

// writeSparse fills an empty file with the extents' bytes, and leaves holes also for the pages of zeros among them.
func writeSparse(fd int, size int64, data []extent, content io.Reader, buffer []byte) error {
	if err := unix.Ftruncate(fd, size); err != nil {
		return err
	}
	for _, part := range data {
		for offset, end := part.offset, part.offset+part.length; offset < end; {
			chunk := buffer[:min(int64(len(buffer)), end-offset)]
			if _, err := io.ReadFull(content, chunk); errors.Is(err, io.EOF) {
				return io.ErrUnexpectedEOF
			} else if err != nil {
				return err
			}
			if err := writeNonZero(fd, chunk, offset); err != nil {
				return err
			}
			offset += int64(len(chunk))
		}
	}
	return nil
}

func writeNonZero(fd int, chunk []byte, offset int64) error {
	for len(chunk) > 0 {
		run, zero := 0, false
		for run < len(chunk) {
			page := chunk[run:min(run+len(zeros), len(chunk))]
			isZero := bytes.Equal(page, zeros[:len(page)])
			if run > 0 && isZero != zero {
				break
			}
			run, zero = run+len(page), isZero
		}
		if !zero {
			var err error
			if run, err = unix.Pwrite(fd, chunk[:run], offset); err != nil {
				return err
			}
		}
		chunk, offset = chunk[run:], offset+int64(run)
	}
	return nil
}
