package files

import (
	"archive/tar"
	"errors"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"example.com/space/engine"
	"example.com/space/engine/lib/swap"
	"example.com/space/engine/lib/tarfs"
)

// Update writes or removes a tar's files and links below the folder, in order, and stops at the first path that does not
// have the version that its entry expects. See engine.ExpectRecord.
func (t Target) Update(source io.Reader) (updated engine.FilesUpdated, err error) {
	if _, err := os.Stat(t.path + "/."); err != nil {
		return updated, err
	}
	for archive := tar.NewReader(source); ; updated.Done++ {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err == nil {
			err = t.update(header, archive)
		}
		if conflict, ok := errors.AsType[swap.Conflict](err); ok {
			updated.Conflict = string(conflict)
			break
		} else if err != nil {
			return updated, tarfs.ExplainFormat(err)
		}
	}
	_, err = io.Copy(io.Discard, source) // the worker listens for the answer once it has sent everything
	return updated, err
}

func (t Target) update(header *tar.Header, content io.Reader) error {
	name, err := localName(header.Name)
	if err != nil {
		return err
	}
	path, expected := filepath.Join(t.path, name), engine.FileVersion(header.PAXRecords[engine.ExpectRecord])
	aside := filepath.Join(filepath.Dir(path), stagedName(false))
	switch {
	case expected == "" || name == ".":
		return engine.Errorf(engine.CodeInvalidRequest,
			"the entry %.200q needs a path below the folder, and the PAX record %s", header.Name, engine.ExpectRecord)
	case header.PAXRecords[engine.RemoveRecord] == "true":
		return blame(path, swap.Remove(unix.AT_FDCWD, aside, path, expected))
	case header.Typeflag != tar.TypeReg && header.Typeflag != tar.TypeSymlink:
		return engine.Errorf(engine.CodeInvalidRequest, "the entry %.200q is neither a file nor a link", header.Name)
	}
	old, err := os.Lstat(path)
	if err != nil && expected != engine.NoFile && isGone(err) {
		return swap.Deleted
	} else if err != nil {
		if _, err := t.makeFolders(filepath.Dir(path)); err != nil {
			return err
		}
	}
	commit := func(staged, path string) error {
		return blame(path, swap.Replace(unix.AT_FDCWD, staged, path, expected))
	}
	if header.Typeflag == tar.TypeSymlink {
		return t.replaceWithLink(aside, path, header.Linkname, commit)
	}
	attr := t.attributes(old, uint32(header.Mode&permissionBits))
	attr.replaces = false // a watch sees the old file leave first
	return replace(path, attr, content, commit)
}

func (t Target) replaceWithLink(staged, path, target string, commit func(staged, path string) error) error {
	if err := os.Symlink(target, staged); err != nil {
		return blame(path, err)
	}
	err := t.give(staged)
	if err == nil {
		err = commit(staged, path)
	}
	if err != nil {
		_ = os.Remove(staged)
	}
	return err
}
