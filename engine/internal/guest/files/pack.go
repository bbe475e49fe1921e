package files

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/guest/account"
	"example.com/space/engine/internal/guest/pages"
)

// Pack writes a tar of the file or folder. Links stay links; sockets, devices and FIFOs are left out.
func (t Target) Pack(destination io.Writer) error {
	p := newPacker(destination, t.accounts.Names())
	root, err := describe(t.path, t.folder, p.names)
	switch {
	case err != nil:
	case root.Type == engine.FileOther:
		err = engine.Errorf(engine.CodeInvalidRequest, "%s is neither a file nor a folder: use it from a command in the sandbox", t.path)
	case t.folder && root.Type != engine.FileDirectory:
		err = engine.Errorf(engine.CodeInvalidRequest, "%s is not a folder: leave out the slash", t.path)
	case t.contents || t.path == "/":
		err = p.addContents(t.path, "")
	default:
		err = p.add(root, root.Name)
	}
	if err != nil {
		return err
	}
	return p.archive.Close()
}

// Sink is a destination that can take a file's bytes without a copy.
type Sink interface {
	io.Writer
	// MoveFrom takes up to limit bytes from the file's offset on, and may stop short for no reason.
	MoveFrom(file *os.File, limit int64) (int64, error)
}

type packer struct {
	destination io.Writer
	archive     *tar.Writer
	names       account.Names
	buffer      []byte
}

func newPacker(destination io.Writer, names account.Names) packer {
	return packer{destination: destination, archive: tar.NewWriter(destination), names: names, buffer: make([]byte, 128<<10)}
}

func (p packer) add(info engine.FileInfo, name string) error {
	header := &tar.Header{
		Name: name, Mode: int64(info.Mode), ModTime: info.ModifiedAt.Truncate(time.Second),
		Uid: int(info.UID), Gid: int(info.GID), Uname: info.Owner, Gname: info.Group,
	}
	switch info.Type {
	case engine.FileRegular:
		header.Typeflag, header.Size = tar.TypeReg, info.Size
		return p.addFile(header, info.Path)
	case engine.FileSymlink:
		header.Typeflag, header.Linkname = tar.TypeSymlink, info.LinkTarget
		return p.archive.WriteHeader(header)
	case engine.FileDirectory:
		header.Typeflag, header.Name = tar.TypeDir, name+"/"
		if err := p.archive.WriteHeader(header); err != nil {
			return err
		}
		return p.addContents(info.Path, header.Name)
	default:
		return nil
	}
}

func (p packer) addContents(folder, prefix string) error {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		info, err := describe(filepath.Join(folder, entry.Name()), false, p.names)
		if err == nil {
			err = p.add(info, prefix+entry.Name())
		}
		// Running programs remove files all the time.
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func (p packer) addFile(header *tar.Header, path string) error {
	file, err := openRegular(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if sink, ok := p.destination.(Sink); ok && header.Size >= pages.WorthBytes {
		return p.moveFile(sink, header, file)
	}
	if err := p.archive.WriteHeader(header); err != nil {
		return err
	}
	return p.copy(p.archive, file, header.Size)
}

// moveFile writes an entry past the archive's writer, which would insist on seeing its bytes.
func (p packer) moveFile(sink Sink, header *tar.Header, file *os.File) error {
	const blockBytes = 512
	if err := p.archive.Flush(); err != nil {
		return err
	}
	if err := tar.NewWriter(sink).WriteHeader(header); err != nil {
		return err
	}
	moved, err := sink.MoveFrom(file, header.Size)
	if err == nil {
		err = p.copy(sink, file, header.Size-moved)
	}
	if err == nil {
		_, err = sink.Write(make([]byte, -header.Size&(blockBytes-1)))
	}
	return err
}

func (p packer) copy(destination io.Writer, file *os.File, size int64) error {
	n, err := io.CopyBuffer(destination, io.LimitReader(file, size), p.buffer)
	if err == nil && n < size {
		return engine.Errorf(engine.CodeConflict, "%s shrank while it was read: copy it again", file.Name())
	}
	return err
}
