package files

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"example.com/space/engine"
)

// Unpack unpacks a tar into the folder. Folders that exist keep their mode and owner; devices and FIFOs are left out.
func (t Target) Unpack(source io.Reader) error {
	if _, err := t.makeFolders(t.path); err != nil {
		return err
	}
	u := unpacker{Target: t, links: map[string]bool{}, folderTimes: map[string]time.Time{}}
	archive := tar.NewReader(source)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			err = u.add(header, archive)
		}
		if errors.Is(err, tar.ErrHeader) || errors.Is(err, tar.ErrFieldTooLong) || errors.Is(err, io.ErrUnexpectedEOF) {
			return engine.Errorf(engine.CodeInvalidRequest, "the archive is cut off, or is not an uncompressed tar: %v", err)
		} else if err != nil {
			return err
		}
	}
	for path, modified := range u.folderTimes {
		_ = os.Chtimes(path, time.Time{}, modified)
	}
	// Only the end of the stream shows that the transfer was whole.
	_, err := io.Copy(io.Discard, source)
	return err
}

type unpacker struct {
	Target
	// links are the symbolic links that the archive made. Nothing is written through them.
	links       map[string]bool
	folderTimes map[string]time.Time
}

func (u unpacker) locate(name string) (string, error) {
	local := filepath.Clean(strings.TrimLeft(name, "/"))
	escapes := !filepath.IsLocal(local)
	for parent := filepath.Dir(local); !escapes && parent != "."; parent = filepath.Dir(parent) {
		escapes = u.links[filepath.Join(u.path, parent)]
	}
	if escapes {
		return "", engine.Errorf(engine.CodeInvalidRequest, "the archive's entry %.200q leads out of the folder or through a link", name)
	}
	return filepath.Join(u.path, local), nil
}

func (u unpacker) add(header *tar.Header, content io.Reader) error {
	path, err := u.locate(header.Name)
	if err != nil {
		return err
	}
	mode := uint32(header.Mode & permissionBits)
	switch header.Typeflag {
	case tar.TypeDir:
		return u.addFolder(path, mode, header.ModTime)
	case tar.TypeReg, tar.TypeGNUSparse, tar.TypeSymlink, tar.TypeLink:
	default:
		return nil
	}
	if _, made := u.folderTimes[filepath.Dir(path)]; made && header.Typeflag == tar.TypeReg {
		if err := u.addNew(path, header, content); !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	old, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		_, err = u.makeFolders(filepath.Dir(path))
	} else if err == nil && old.IsDir() {
		err = engine.Errorf(engine.CodeConflict, "%s is a folder, and the archive has a file of that name: remove it, or choose another path", path)
	}
	if err != nil {
		return err
	}
	delete(u.links, path)
	if header.Typeflag == tar.TypeSymlink || header.Typeflag == tar.TypeLink {
		return u.addLink(path, header)
	}
	if err := replace(path, u.attributes(old, mode), content); err != nil {
		return err
	}
	return os.Chtimes(path, time.Time{}, header.ModTime)
}

func (u unpacker) addFolder(path string, mode uint32, modified time.Time) error {
	made, err := u.makeFolders(path)
	if err != nil || !made {
		return err
	}
	u.folderTimes[path] = modified
	return syscall.Chmod(path, mode)
}

// addLink makes the link under another name first, so that a failure leaves the old file.
func (u unpacker) addLink(path string, header *tar.Header) error {
	staging, err := os.MkdirTemp(filepath.Dir(path), stagedPattern)
	if err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	staged := filepath.Join(staging, "link")
	if header.Typeflag == tar.TypeSymlink {
		u.links[path] = true
		if err = os.Symlink(header.Linkname, staged); err == nil {
			err = u.give(staged)
		}
	} else {
		var original string
		if original, err = u.locate(header.Linkname); err == nil {
			u.links[path] = u.links[original]
			err = os.Link(original, staged)
		}
	}
	if err != nil {
		return err
	}
	return os.Rename(staged, path)
}
