package tree

import (
	"archive/tar"
	"bufio"
	"cmp"
	"errors"
	"io"
	"path"
	"strings"

	"example.com/space/engine/lib/tarfs"
)

// Place writes a stream from Pack or PackDir to c.Dest, which is resolved as if root were /.
// Nothing else may write below root meanwhile.
func Place(root string, c Copy, packed io.Reader) error {
	if !path.IsAbs(c.Dest) {
		return invalid("destination %q is not an absolute path: start it with /", c.Dest)
	}
	mode, err := parseMode(c.Mode)
	if err != nil {
		return err
	}
	owner, err := lookUpOwner(disk(root), c.Owner)
	if err != nil {
		return err
	}
	return write(root, func(w *writer) error {
		p := placer{writer: w, dest: c.Dest, mode: mode}
		if c.Owner != "" {
			p.owner = &owner
		}
		return p.placeAll(tar.NewReader(bufio.NewReaderSize(packed, bufferSize)))
	})
}

// MakeDir makes a folder and its parents, as WORKDIR does. Those that it makes belong to owner, or to root if it is empty.
func MakeDir(root, name, owner string) error {
	name = path.Clean("/" + name)
	return write(root, func(w *writer) error {
		if w.enter(name, nil) == nil {
			return nil
		}
		ids, err := lookUpOwner(w.root, owner)
		if err != nil {
			return err
		}
		w.parents.Uid, w.parents.Gid = ids.uid, ids.gid
		return writeError(name, w.enter(name, w.makeParent))
	})
}

type placer struct {
	*writer
	dest string
	mode modeChange
	// owner is nil to keep those of the stream.
	owner *ownership
	// base is where the contents of the current folder or archive go.
	base      string
	inArchive bool
}

func (p *placer) placeAll(stream *tar.Reader) error {
	header, err := nextEntry(stream)
	for err == nil {
		switch r := role(header.PAXRecords[roleRecord]); r {
		case roleEnd:
			_, err = nextEntry(stream)
			if errors.Is(err, io.EOF) {
				return nil
			}
			return cmp.Or(err, errors.New("more files came after the last"))
		case roleArchive:
			header, err = p.unpack(header, stream)
			continue
		case roleFolder:
			err = p.open(r, header)
		case roleFile, roleOnlyFile:
			err = p.placeFile(r, header, stream)
		default:
			err = p.add(p.base, p.adjust(header), stream)
		}
		if err == nil {
			header, err = nextEntry(stream)
		}
	}
	if errors.Is(err, io.EOF) {
		return errors.New("the files to copy were cut short: try again")
	}
	return err
}

// unpack places an archive's entries, and returns the one after them. As in Docker, the destination is their root, so no
// link leads out of it.
func (p *placer) unpack(opening *tar.Header, stream *tar.Reader) (next *tar.Header, err error) {
	if err := p.open(roleArchive, opening); err != nil {
		return nil, err
	}
	err = write(p.root.path(p.base), func(inside *writer) (err error) {
		inside.replace, inside.keepTimes, inside.parents = true, true, p.parents
		for next, err = nextEntry(stream); err == nil && next.PAXRecords[roleRecord] == ""; next, err = nextEntry(stream) {
			if next.Name == "." { // some tools give the top folder a file's type
				continue
			}
			if err := inside.add("/", p.adjust(next), stream); err != nil {
				return err
			}
		}
		return err
	})
	return next, err
}

// begin sets the rules for a source. As in BuildKit, an octal --chmod is also the mode of the folders that are made
// on the way, and an archive keeps its own modes.
func (p *placer) begin(r role) {
	p.inArchive, p.replace, p.keepTimes = r == roleArchive, false, false
	p.parents = tar.Header{Mode: 0o755}
	if p.mode.octal != nil && !p.inArchive {
		p.parents.Mode = *p.mode.octal & 0o777
	}
	if p.owner != nil {
		p.parents.Uid, p.parents.Gid = p.owner.uid, p.owner.gid
	}
}

func (p *placer) open(r role, header *tar.Header) error {
	p.begin(r)
	if err := p.enter(path.Clean(p.dest), p.makeParent); err != nil {
		return writeError(p.dest, err)
	}
	p.base, p.keepTimes = p.current().path, true
	if r == roleFolder {
		p.current().modified = new(timespec(header))
	}
	return nil
}

func (p *placer) placeFile(r role, header *tar.Header, content io.Reader) error {
	p.begin(r)
	dest, err := resolve(p.root, path.Clean(p.dest), nil)
	if err != nil {
		return writeError(p.dest, err)
	}
	info, err := p.root.Lstat(dest)
	switch {
	case err == nil && info.IsDir() || strings.HasSuffix(p.dest, "/") || strings.HasSuffix(p.dest, "/."):
		header.Name = path.Join(dest, path.Base(header.Name))
	case r == roleOnlyFile:
		header.Name = dest
	default:
		return invalid("several sources need a folder as their destination: write %q", p.dest+"/")
	}
	return p.add("/", p.adjust(header), content)
}

func (p *placer) adjust(header *tar.Header) *tar.Header {
	if p.owner != nil {
		header.Uid, header.Gid = p.owner.uid, p.owner.gid
	}
	switch {
	case p.inArchive:
	case p.mode.octal != nil:
		header.Mode = *p.mode.octal
	case p.mode.symbolic != nil:
		header.Mode = tarfs.ModeBits(p.mode.symbolic.Apply(header.FileInfo().Mode()))
	}
	return header
}
