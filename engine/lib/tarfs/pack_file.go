package tarfs

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"example.com/space/engine"
)

const (
	// smallFileBytes is the size from which a file is streamed. A smaller one is read to its end before its header is
	// written, which also gets the files of /proc and /sys right: they state a size of 0 or 4096, whatever they hold.
	smallFileBytes = 64 << 10
	// maxUnsizedBytes bounds such a file, since some never end.
	maxUnsizedBytes = 64 << 20
)

func (p *Packer) addFile(header *tar.Header, entry Entry) error {
	// O_NONBLOCK is for a file that has just become a pipe, and for those of /proc that wait for news.
	fd, err := unix.Open(entry.Path, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return &fs.PathError{Op: "open", Path: entry.Path, Err: err}
	}
	size := entry.Info.Size()
	var data []extent
	sparse := false
	if p.Keep&KeepHoles != 0 && entry.status().Blocks*512 < size {
		data, sparse = findData(fd, size)
	}
	if !sparse && size < smallFileBytes {
		defer unix.Close(fd)
		return p.addSmallFile(header, fd, entry)
	}
	file := os.NewFile(uintptr(fd), entry.Path)
	defer file.Close()
	if header.Size = size; sparse {
		err = p.writeSparseHeader(header, data)
	} else {
		data, err = []extent{{0, size}}, p.writeHeader(header)
	}
	if err != nil {
		return err
	}
	if err := p.addExtents(file, data); err != nil {
		return err
	}
	if now, err := file.Stat(); err == nil && (now.Size() != size || !now.ModTime().Equal(entry.Info.ModTime())) {
		p.Report.notef(entry.Path, "changed while it was read: the copy has its first %d bytes, and may lack later writes", size)
	}
	return nil
}

func (p *Packer) addSmallFile(header *tar.Header, fd int, entry Entry) error {
	content, err := readToEnd(fd, p.buffer[:0], entry.Info.Size())
	if err != nil {
		return &fs.PathError{Op: "read", Path: entry.Path, Err: err}
	}
	header.Size = int64(len(content))
	if err := p.writeHeader(header); err != nil {
		return err
	}
	if _, err := p.out.Write(content); err != nil {
		return err
	}
	return p.pad(header.Size)
}

var errEndless = engine.Errorf(engine.CodeInvalidRequest,
	"it goes on for over %d MiB beyond its stated size: read it with a command", maxUnsizedBytes>>20)

// readToEnd takes one read for a file that has its stated size.
func readToEnd(fd int, content []byte, stated int64) ([]byte, error) {
	for len(content) <= maxUnsizedBytes+smallFileBytes {
		content = slices.Grow(content, smallFileBytes)
		n, err := unix.Read(fd, content[len(content):cap(content)])
		switch {
		case errors.Is(err, unix.EINTR):
		case errors.Is(err, unix.EAGAIN):
			return content, nil
		case err != nil:
			return nil, err
		case n == 0 || len(content) == 0 && int64(n) == stated:
			return content[:len(content)+n], nil
		default:
			content = content[:len(content)+n]
		}
	}
	return nil, errEndless
}

func (p *Packer) addExtents(file *os.File, data []extent) error {
	for _, part := range data {
		if _, err := file.Seek(part.offset, io.SeekStart); err != nil {
			return err
		}
		left := part.length
		if sink, ok := p.out.(Sink); ok && left >= smallFileBytes {
			moved, err := sink.MoveFrom(file, left)
			if left -= moved; err != nil {
				return err
			}
		}
		if err := p.copy(file, left, file.Name()); err != nil {
			return err
		}
	}
	return p.pad(totalLength(data))
}

func (p *Packer) copy(content io.Reader, size int64, name string) error {
	n, err := io.CopyBuffer(p.out, io.LimitReader(content, size), p.buffer)
	if err == nil && n < size {
		return engine.Errorf(engine.CodeConflict, "%s shrank while it was read: copy it again", name)
	}
	return err
}
