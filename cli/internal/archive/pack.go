package archive

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"syscall"
	"time"
)

// Pack writes a tar of the file or folder at source, rooted at name. Links stay links.
// It leaves out devices, sockets and pipes, and tells skipped of each.
func Pack(w io.Writer, source, name string, skipped func(name string)) error {
	p := packer{tar: tar.NewWriter(w), skipped: skipped, firstNames: map[inode]string{}}
	if err := p.add(source, name); err != nil {
		return err
	}
	return p.tar.Close()
}

type inode struct{ device, number uint64 }

type packer struct {
	tar        *tar.Writer
	skipped    func(name string)
	firstNames map[inode]string // of files with several hard links
}

func (p *packer) add(source, name string) error {
	info, err := os.Lstat(source)
	if err != nil {
		return err
	}
	header := &tar.Header{Name: name, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime().Truncate(time.Microsecond), Format: tar.FormatPAX}
	switch info.Mode().Type() {
	case 0:
		return p.addFile(source, header, info)
	case fs.ModeDir:
		return p.addFolder(source, header)
	case fs.ModeSymlink:
		header.Typeflag = tar.TypeSymlink
		if header.Linkname, err = os.Readlink(source); err != nil {
			return err
		}
		return p.tar.WriteHeader(header)
	default:
		p.skipped(source)
		return nil
	}
}

func (p *packer) addFolder(source string, header *tar.Header) error {
	entries, err := os.ReadDir(source)
	if err != nil {
		return err
	}
	if header.Name != Contents {
		header.Typeflag, header.Name = tar.TypeDir, header.Name+"/"
		if err := p.tar.WriteHeader(header); err != nil {
			return err
		}
	}
	for _, entry := range entries {
		// Joining would clean "link/.." into another folder.
		if err := p.add(source+"/"+entry.Name(), path.Join(header.Name, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

func (p *packer) addFile(source string, header *tar.Header, info fs.FileInfo) error {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok && stat.Nlink > 1 {
		id := inode{stat.Dev, stat.Ino}
		if first, seen := p.firstNames[id]; seen {
			header.Typeflag, header.Linkname = tar.TypeLink, first
			return p.tar.WriteHeader(header)
		}
		p.firstNames[id] = header.Name
	}
	file, err := os.Open(source)
	if err != nil {
		return err
	}
	defer file.Close()
	header.Typeflag, header.Size = tar.TypeReg, info.Size()
	if err := p.tar.WriteHeader(header); err != nil {
		return err
	}
	if _, err = io.CopyN(p.tar, file, header.Size); errors.Is(err, io.EOF) {
		return fmt.Errorf("%s shrank while it was being read: copy it again", source)
	}
	return err
}
