package image

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"

	"example.com/space/engine"
	"example.com/space/engine/internal/tree/compressed"
)

// An image's archive has few entries, with short names. These bound the memory that any other takes.
const (
	maxMembers    = 20_000
	maxMemberName = 256
	maxLinkHops   = 8
)

// tarFile is an uncompressed tar, whose members are read in place. Their names and links are only used as map keys.
type tarFile struct {
	path    string
	size    int64
	members map[string]member
}

type member struct {
	offset, size int64
	link         string
}

func memberName(name string) string { return path.Join("/", name) }

// openTar indexes an archive. One that is compressed is first unpacked into scratchDir.
func openTar(ctx context.Context, archive, scratchDir string) (*tarFile, error) {
	file, err := os.Open(archive)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if _, err := tar.NewReader(file).Next(); err != nil {
		if file, err = decompress(ctx, io.NewSectionReader(file, 0, engine.MaxImageBytes), scratchDir); err != nil {
			return nil, err
		}
		defer file.Close()
	}
	t := &tarFile{path: file.Name(), members: map[string]member{}}
	if t.size, err = file.Seek(0, io.SeekEnd); err != nil {
		return nil, err
	}
	if t.size > engine.MaxImageBytes {
		return nil, tooLarge("it", engine.MaxImageBytes)
	}
	return t, t.index(ctx, io.NewSectionReader(file, 0, t.size))
}

func decompress(ctx context.Context, stored io.Reader, scratchDir string) (*os.File, error) {
	plain, err := compressed.Decompress(meter{ctx: ctx, from: stored})
	if err != nil {
		return nil, unreadable(err)
	}
	defer plain.Close()
	file, err := os.CreateTemp(scratchDir, "archive-*.tar")
	if err != nil {
		return nil, err
	}
	if _, err := io.Copy(file, io.LimitReader(plain, engine.MaxImageBytes+1)); err != nil {
		file.Close()
		return nil, unreadable(err)
	}
	return file, nil
}

func unreadable(err error) error {
	if _, ofTheDisk := errors.AsType[*fs.PathError](err); ofTheDisk {
		return err
	}
	return invalid("it is corrupt, cut short or not a tar (%v): "+
		"give the output of `docker save`, an OCI archive, or a tar of a root filesystem", err)
}

func (t *tarFile) index(ctx context.Context, content *io.SectionReader) error {
	entries := tar.NewReader(content)
	for count := 0; ctx.Err() == nil; count++ {
		header, err := entries.Next()
		if err == io.EOF && count == 0 {
			return unreadable(errors.New("it holds no files"))
		} else if err == io.EOF {
			return nil
		} else if err != nil {
			return unreadable(err)
		}
		name := memberName(header.Name)
		if len(t.members) >= maxMembers && path.Dir(name) != "/" || len(t.members) >= 2*maxMembers ||
			max(len(name), len(header.Linkname)) > maxMemberName {
			continue
		}
		switch header.Typeflag {
		case tar.TypeReg:
			offset, _ := content.Seek(0, io.SeekCurrent) // cannot fail
			t.members[name] = member{offset: offset, size: header.Size}
		case tar.TypeLink:
			t.members[name] = member{link: memberName(header.Linkname)}
		case tar.TypeSymlink: // docker save links the layers that repeat
			t.members[name] = member{link: path.Join(path.Dir(name), header.Linkname)}
		}
	}
	return ctx.Err()
}

func (t *tarFile) find(name string) (member, bool) {
	m, found := t.members[memberName(name)]
	for range maxLinkHops {
		if m.link != "" {
			m, found = t.members[m.link]
		}
	}
	return m, found && m.link == ""
}

func (t *tarFile) require(name string) (member, error) {
	m, found := t.find(name)
	if !found {
		return m, invalid("it names %.200q, and does not hold it: save the image again, with --platform %s", name, wantedPlatform)
	}
	return m, nil
}

func (t *tarFile) document(what, name string) ([]byte, error) {
	m, err := t.require(name)
	if err != nil {
		return nil, err
	}
	if m.size > maxDocumentBytes {
		return nil, tooLarge("its "+what, maxDocumentBytes)
	}
	file, err := os.Open(t.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(m.in(file))
}

func (m member) in(file *os.File) io.Reader { return io.NewSectionReader(file, m.offset, m.size) }
