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
)

// Pack writes a tar of the file or folder. Links stay links; sockets, devices and FIFOs are left out.
func (t Target) Pack(destination io.Writer) error {
	p := packer{archive: tar.NewWriter(destination), names: t.accounts.Names(), buffer: make([]byte, 128<<10)}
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

type packer struct {
	archive *tar.Writer
	names   account.Names
	buffer  []byte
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
	if err := p.archive.WriteHeader(header); err != nil {
		return err
	}
	n, err := io.CopyBuffer(p.archive, io.LimitReader(file, header.Size), p.buffer)
	if err == nil && n < header.Size {
		return engine.Errorf(engine.CodeConflict, "%s shrank while it was read: copy it again", path)
	}
	return err
}
