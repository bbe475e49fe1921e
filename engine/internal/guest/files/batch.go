package files

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/lib/tarfs"
)

// Batch is many paths below one folder.
type Batch struct {
	Target
	paths []string
}

// Batch reads the paths, which NULs separate. The folder must exist, or every file would seem to have been deleted.
func (t Target) Batch(source io.Reader) (Batch, error) {
	list, err := io.ReadAll(io.LimitReader(source, guestapi.MaxBatchBytes))
	if err != nil {
		return Batch{}, err
	}
	paths := strings.FieldsFunc(string(list), func(r rune) bool { return r == 0 })
	for _, path := range paths {
		if !filepath.IsLocal(path) {
			return Batch{}, engine.Errorf(engine.CodeInvalidRequest, "%.200q is not below %s: give a relative path", path, t.path)
		}
	}
	_, err = os.Stat(t.path + "/.")
	return Batch{Target: t, paths: paths}, err
}

// isGone is also true if a parent folder has been replaced by a file or a link.
func isGone(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)
}

// Scan writes a record for each entry of each folder. It makes one system call for each entry, the main cost under emulation.
func (b Batch) Scan(destination io.Writer) error {
	s := scanner{destination: destination, entries: make([]byte, 32<<10)}
	for _, folder := range b.paths {
		prefix := folder + "/"
		if folder == "." {
			prefix = ""
		}
		path := b.path + "/" + folder
		if err := s.scan(path, prefix); err != nil && !isGone(err) {
			return &fs.PathError{Op: "scan", Path: path, Err: err}
		}
	}
	return nil
}

type scanner struct {
	destination      io.Writer
	entries, records []byte
	names            []string
}

func (s *scanner) scan(path, prefix string) error {
	folder, err := unix.Open(path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(folder)
	var stat unix.Stat_t
	for {
		size, err := unix.ReadDirent(folder, s.entries)
		if err != nil || size == 0 {
			return err
		}
		_, _, s.names = unix.ParseDirent(s.entries[:size], -1, s.names[:0])
		s.records = s.records[:0]
		now := time.Now().UnixNano()
		for _, name := range s.names {
			if err := unix.Fstatat(folder, name, &stat, unix.AT_SYMLINK_NOFOLLOW); isGone(err) {
				continue
			} else if err != nil {
				return err
			}
			stamp := engine.NewFileStamp(stat.Size, int64(stat.Ino), stat.Mtim.Nano(), stat.Ctim.Nano(), now)
			s.records = engine.ScannedFile{Path: prefix + name, Mode: stat.Mode, Stamp: stamp}.AppendRecord(s.records)
		}
		if _, err := s.destination.Write(s.records); err != nil {
			return err
		}
	}
}

// Gather writes a tar of the files and links.
func (b Batch) Gather(destination io.Writer) error {
	packer := tarfs.NewPacker(destination, b.packOptions())
	for _, name := range b.paths {
		path := filepath.Join(b.path, name)
		info, err := os.Lstat(path)
		if err == nil && !info.IsDir() {
			err = packer.Add(tarfs.Entry{Path: path, Name: name, Info: info})
		}
		if err != nil && !isGone(err) {
			return err
		}
	}
	return packer.Close()
}

// Prune removes the files, links and empty folders.
func (b Batch) Prune() error {
	for _, path := range b.paths {
		if err := os.Remove(filepath.Join(b.path, path)); err != nil && !isGone(err) && !errors.Is(err, unix.ENOTEMPTY) {
			return err
		}
	}
	return nil
}
