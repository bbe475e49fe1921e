package capture

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// fileList lists the host state's files, with each folder before its contents. In the shared store, the files' bytes
// are concatenated in this order.
type fileList []item

type item struct {
	// Path is "." for the host state's own folder.
	Path   string `json:"path"`
	Folder bool   `json:"folder,omitempty"`
	Size   int64  `json:"size,omitempty"`
}

func listFiles(dir string) (items fileList, err error) {
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	err = fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		switch info, err := entry.Info(); {
		case err != nil:
			return err
		case info.IsDir():
			items = append(items, item{Path: path, Folder: true})
		case info.Mode().IsRegular():
			items = append(items, item{Path: path, Size: info.Size()})
		default:
			return fmt.Errorf("%s is neither a file nor a folder", filepath.Join(dir, path))
		}
		return nil
	})
	return items, errors.Join(err, items.validate())
}

func (items fileList) validate() error {
	left := int64(64 << 30) // far more than the logs of one sandbox
	for _, item := range items {
		if !fs.ValidPath(item.Path) || item.Size < 0 || item.Size > left {
			return fmt.Errorf("%w: its host state cannot hold %.200q with %d bytes", ErrCorrupt, item.Path, item.Size)
		}
		left -= item.Size
	}
	return nil
}

func (items fileList) check(dir string) error {
	for _, item := range items {
		info, err := os.Stat(filepath.Join(dir, item.Path))
		if err != nil {
			return err
		}
		if info.Size() < item.Size {
			return fmt.Errorf("%w: %s of its host state is cut short", ErrCorrupt, item.Path)
		}
	}
	return nil
}

func (items fileList) pack(dir string, stream io.Writer) error {
	for _, item := range items {
		if item.Folder {
			continue
		}
		file, err := os.Open(filepath.Join(dir, item.Path))
		if err != nil {
			return err
		}
		_, err = io.CopyN(stream, file, item.Size)
		if err := errors.Join(err, file.Close()); err != nil {
			return fmt.Errorf("read %s: %w", file.Name(), err)
		}
	}
	return nil
}

// unpack creates no links, so validated paths cannot leave dir.
func (items fileList) unpack(stream io.Reader, dir string) error {
	for _, item := range items {
		path := filepath.Join(dir, item.Path)
		if item.Folder {
			if err := os.Mkdir(path, 0o700); err != nil {
				return err
			}
			continue
		}
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		if _, err = io.CopyN(file, stream, item.Size); errors.Is(err, io.EOF) {
			err = fmt.Errorf("%w: %s of its host state is cut short", ErrCorrupt, item.Path)
		}
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	return nil
}
