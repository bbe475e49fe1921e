package archive

import (
	"archive/tar"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Target is where an archive rooted at From is unpacked: as To, in Folder. Either name may be Contents.
type Target struct {
	Folder   string
	From, To string
}

// Unpack writes a hostile tar to target and nowhere else. It never writes through a link, keeps only
// permission bits and times, and replaces a file only once its new contents are whole.
// It leaves out devices and pipes, and tells skipped of each. It stops before it would fill this machine's disk or memory.
func Unpack(r io.Reader, target Target, skipped func(name string)) error {
	return unpack(r, target, skipped, newRoom())
}

func unpack(r io.Reader, target Target, skipped func(name string), room *room) (err error) {
	root, err := os.OpenRoot(target.Folder)
	if err != nil {
		return err
	}
	defer root.Close()
	u := unpacker{Target: target, root: root, skipped: skipped, folders: map[string]attributes{}, files: map[string]bool{}, room: room}
	defer func() { err = errors.Join(err, u.finishFolders()) }()
	entries := tar.NewReader(r)
	for {
		header, err := entries.Next()
		if err == io.EOF {
			return nil
		}
		if err != nil {
			return fmt.Errorf("cannot read the archive: %w", err)
		}
		if err := u.add(header, entries); err != nil {
			return fmt.Errorf("cannot unpack %.200q: %w", header.Name, err)
		}
	}
}

// attributes are set on a folder last, since its mode may forbid writing and writing changes its time.
// The zero value changes nothing.
type attributes struct {
	known    bool
	mode     fs.FileMode
	modified time.Time
}

type unpacker struct {
	Target
	root    *os.Root
	skipped func(name string)
	room    *room
	folders map[string]attributes // known to be real folders, which nothing here replaces
	files   map[string]bool       // written by this archive, so a hard link may name them
}

func (u *unpacker) add(header *tar.Header, contents io.Reader) error {
	if header.Typeflag == tar.TypeXGlobalHeader {
		return nil
	}
	name, err := u.localName(header.Name)
	if err != nil {
		return err
	}
	if err := u.room.takeName(name); err != nil {
		return err
	}
	if err := u.ensureFolder(path.Dir(name)); err != nil {
		return err
	}
	wanted := attributes{known: true, mode: fs.FileMode(header.Mode).Perm(), modified: header.ModTime}
	switch header.Typeflag {
	case tar.TypeDir:
		return u.addFolder(name, wanted)
	case tar.TypeReg, tar.TypeGNUSparse:
		u.files[name] = true
		return u.replace(name, func(temporary string) error { return u.writeFile(temporary, header.Size, contents, wanted) })
	case tar.TypeSymlink:
		delete(u.files, name)
		return u.replace(name, func(temporary string) error { return u.root.Symlink(header.Linkname, temporary) })
	case tar.TypeLink:
		original, err := u.localName(header.Linkname)
		if err != nil || !u.files[original] {
			return errors.New("it is a hard link to a file that is not part of the copy")
		}
		u.files[name] = true
		return u.replace(name, func(temporary string) error { return u.root.Link(original, temporary) })
	default:
		u.skipped(header.Name)
		return nil
	}
}

func (u *unpacker) localName(entry string) (string, error) {
	below, inside := path.Clean(entry), filepath.IsLocal(entry)
	if inside && u.From != Contents {
		below, inside = strings.CutPrefix(below+"/", u.From+"/")
	}
	if !inside {
		return "", errors.New("it lies outside what was asked for")
	}
	return path.Join(u.To, below), nil
}

func (u *unpacker) ensureFolder(name string) error {
	if _, known := u.folders[name]; known || name == "." {
		return nil
	}
	if err := u.ensureFolder(path.Dir(name)); err != nil {
		return err
	}
	if err := u.room.takeName(name); err != nil {
		return err
	}
	info, err := u.root.Lstat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = u.root.Mkdir(name, 0o755)
	case err == nil && !info.IsDir():
		err = fmt.Errorf("%s is a file or a link, where a folder is needed: move it away", path.Join(u.Folder, name))
	}
	if err == nil {
		u.folders[name] = attributes{}
	}
	return err
}

func (u *unpacker) addFolder(name string, wanted attributes) error {
	if name == "." {
		return nil // the folder that receives the copy keeps its own mode
	}
	if err := u.ensureFolder(name); err != nil {
		return err
	}
	u.folders[name] = wanted
	return u.root.Chmod(name, wanted.mode|0o700)
}

func (u *unpacker) replace(name string, create func(temporary string) error) error {
	if info, err := u.root.Lstat(name); err == nil && info.IsDir() {
		return fmt.Errorf("%s is a folder, where a file is needed: move it away", path.Join(u.Folder, name))
	}
	temporary := path.Join(path.Dir(name), ".space-cp-"+rand.Text())
	// Still there after a failure, and after a rename onto another link of the same file.
	defer func() { _ = u.root.Remove(temporary) }()
	if err := create(temporary); err != nil {
		return err
	}
	return u.root.Rename(temporary, name)
}

func (u *unpacker) writeFile(name string, size int64, contents io.Reader, wanted attributes) error {
	file, err := u.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err = u.room.admit(file, size); err == nil {
		_, err = io.Copy(file, contents)
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return u.apply(name, wanted)
}

func (u *unpacker) apply(name string, wanted attributes) error {
	if !wanted.known {
		return nil
	}
	return errors.Join(u.root.Chtimes(name, time.Time{}, wanted.modified), u.root.Chmod(name, wanted.mode))
}

func (u *unpacker) finishFolders() error {
	var failures []error
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(u.folders))) { // children before their parents
		failures = append(failures, u.apply(name, u.folders[name]))
	}
	return errors.Join(failures...)
}
