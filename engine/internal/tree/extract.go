package tree

import (
	"archive/tar"
	"errors"
	"io"
	"strings"

	"example.com/space/engine/lib/tarfs"
)

// Decompress opens a stream that may be compressed. The caller supplies it, which keeps the decoders out of the agent.
type Decompress func(io.Reader) (io.ReadCloser, error)

// addArchive packs the entries of s if it is a tar. As in Docker, it is one if its first header can be read.
func (p *packer) addArchive(s source, decompress Decompress) (wasArchive bool, err error) {
	file, err := p.from.Open(s.path)
	if err != nil {
		return false, err
	}
	defer file.Close()
	plain, err := decompress(file)
	if err != nil {
		return false, nil
	}
	defer plain.Close()
	archive := tar.NewReader(plain)
	header, err := nextEntry(archive)
	if err != nil {
		return false, nil
	}
	if err := p.mark(roleArchive); err != nil {
		return true, err
	}
	for ; err == nil; header, err = nextEntry(archive) {
		if err := p.archive.AddHeader(repack(header), archiveReader{archive, s.path}); err != nil {
			return true, err
		}
	}
	if !errors.Is(err, io.EOF) {
		return true, damaged(s.path, err)
	}
	// The checksum comes last.
	_, err = io.Copy(io.Discard, archiveReader{plain, s.path})
	return true, err
}

// repack keeps what Place uses, so that an archive's own records are never taken for the stream's.
func repack(in *tar.Header) *tar.Header {
	out := &tar.Header{
		Typeflag: in.Typeflag, Name: relative(in.Name), Linkname: in.Linkname, Mode: in.Mode & 0o7777, Uid: in.Uid, Gid: in.Gid,
		ModTime: in.ModTime, Devmajor: in.Devmajor, Devminor: in.Devminor, Format: tar.FormatPAX,
	}
	if isRegular(in) {
		out.Typeflag, out.Size = tar.TypeReg, in.Size
	}
	if isSparse(in) {
		tarfs.SetRecord(out, sparseRecord, "1")
	}
	for key, value := range in.PAXRecords {
		if strings.HasPrefix(key, xattrRecord) {
			tarfs.SetRecord(out, key, value)
		}
	}
	return out
}

// archiveReader tells an archive's errors from those of the stream that it is copied to.
type archiveReader struct {
	content io.Reader
	name    string
}

func (a archiveReader) Read(p []byte) (int, error) {
	n, err := a.content.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = damaged(a.name, err)
	}
	return n, err
}

func damaged(name string, err error) error {
	return invalid("archive %q is damaged (%v): fetch or make it again, or use COPY to leave it packed", name, err)
}
