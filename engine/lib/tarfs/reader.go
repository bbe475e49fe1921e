package tarfs

import (
	"archive/tar"
	"errors"
	"io"
)

// reader is a tar.Reader that hands out only the extents of a sparse entry. tar.Reader keeps the map to itself, and makes
// up the zeros of each hole, which for a file of a terabyte takes minutes.
type reader struct {
	source  *recorder
	archive *tar.Reader
	// stored is what is left of an entry that is read past archive, and padding is what follows it.
	stored  *io.LimitedReader
	padding int64
}

// archived is an entry of an archive. Its content is the bytes of its extents.
type archived struct {
	*tar.Header
	data    []extent
	content io.Reader
}

func newReader(source io.Reader) *reader {
	r := &reader{source: &recorder{source: source}}
	r.archive = tar.NewReader(r.source)
	return r
}

func (r *reader) next() (archived, error) {
	if r.stored != nil {
		if _, err := io.CopyN(io.Discard, r.source, r.stored.N+r.padding); errors.Is(err, io.EOF) {
			return archived{}, io.ErrUnexpectedEOF
		} else if err != nil {
			return archived{}, err
		}
		r.archive, r.stored = tar.NewReader(r.source), nil
	}
	r.source.on, r.source.read = true, r.source.read[:0]
	header, err := r.archive.Next()
	if r.source.on = false; err != nil && !errors.Is(err, tar.ErrInsecurePath) {
		return archived{}, err
	}
	version := [2]string{header.PAXRecords[sparseRecords+"major"], header.PAXRecords[sparseRecords+"minor"]}
	if header.Typeflag == tar.TypeReg && version == [2]string{"1", "0"} {
		if data, ok := parseMap(r.source.read, header.Size); ok {
			r.stored, r.padding = &io.LimitedReader{R: r.source, N: totalLength(data)}, padding(totalLength(data))
			return archived{header, data, r.stored}, nil
		}
	}
	return archived{header, []extent{{0, header.Size}}, r.archive}, nil
}

// recorder remembers the end of what is read while it is on.
type recorder struct {
	source io.Reader
	on     bool
	read   []byte
}

func (r *recorder) Read(buffer []byte) (int, error) {
	const keptBytes = maxMapBytes + 2*blockBytes
	n, err := r.source.Read(buffer)
	if r.on {
		if len(r.read) > 2*keptBytes {
			r.read = append(r.read[:0], r.read[len(r.read)-keptBytes:]...)
		}
		r.read = append(r.read, buffer[:n]...)
	}
	return n, err
}
