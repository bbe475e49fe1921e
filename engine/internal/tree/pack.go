package tree

import (
	"archive/tar"
	"bufio"
	"fmt"
	"io"
	"io/fs"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Pack writes the stream for Place. Files belong to root, except for those from an archive that c extracts.
// from implements fs.ReadLinkFS.
func Pack(w io.Writer, from fs.FS, c Copy, decompress Decompress) error {
	p := newPacker(w, from)
	if c.Extract {
		p.extract = func(s source) (bool, error) { return p.addArchive(s, decompress) }
	}
	return p.pack(c)
}

// PackDir is Pack for a real tree. It keeps owners, hard links, extended attributes and devices.
func PackDir(w io.Writer, root string, c Copy) error {
	if c.Extract {
		return invalid("an archive in another stage cannot be unpacked while it is copied: unpack it with RUN")
	}
	return newPacker(w, disk(root)).pack(c)
}

// Export writes all that is below root as a tar. Sockets are left out, since a tar cannot hold them.
func Export(w io.Writer, root string) error {
	p := newPacker(w, disk(root))
	p.portable = true
	info, err := disk(root).Lstat(".")
	if err != nil {
		return err
	}
	if err := p.addContents(source{entry: entry{path: ".", info: info}, from: p.from}); err != nil {
		return err
	}
	return p.finish()
}

type packer struct {
	from    fs.FS
	out     *bufio.Writer
	archive *tar.Writer
	buffer  []byte
	// firstNames holds the files of the current source that have several names.
	firstNames map[inode]string
	// portable leaves out the records that only Place knows.
	portable bool
	extract  func(source) (wasArchive bool, err error)
}

type inode struct{ device, number uint64 }

func newPacker(w io.Writer, from fs.FS) *packer {
	out := bufio.NewWriterSize(w, bufferSize)
	return &packer{from: from, out: out, archive: tar.NewWriter(out), buffer: make([]byte, bufferSize), firstNames: map[inode]string{}}
}

func (p *packer) pack(c Copy) error {
	sources, err := findSources(p.from, c, nil)
	if err != nil {
		return err
	}
	for _, s := range sources {
		if err := p.addSource(s, len(sources) == 1); err != nil {
			return err
		}
	}
	if err := p.mark(roleEnd); err != nil {
		return err
	}
	return p.finish()
}

func (p *packer) finish() error {
	if err := p.archive.Close(); err != nil {
		return err
	}
	return p.out.Flush()
}

func (p *packer) mark(r role) error {
	return p.archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: "./", PAXRecords: map[string]string{roleRecord: string(r)}})
}

func (p *packer) addSource(s source, alone bool) error {
	clear(p.firstNames)
	if s.info.IsDir() {
		if err := p.add(entry{path: s.path, name: ".", info: s.info}, roleFolder); err != nil {
			return err
		}
		return p.addContents(s)
	}
	if p.extract != nil && s.info.Mode().IsRegular() {
		if wasArchive, err := p.extract(s); wasArchive || err != nil {
			return err
		}
	}
	if alone {
		return p.add(s.entry, roleOnlyFile)
	}
	return p.add(s.entry, roleFile)
}

func (p *packer) addContents(s source) error {
	return s.walk(func(e entry) error {
		if e.passing {
			return p.add(e, rolePassing)
		}
		return p.add(e, "")
	})
}

func (p *packer) add(e entry, r role) error {
	if e.info.Mode()&fs.ModeSocket != 0 {
		return nil
	}
	header, err := p.describe(e)
	if err != nil {
		return err
	}
	if r != "" {
		setRecord(header, roleRecord, string(r))
	}
	if err := p.archive.WriteHeader(header); err != nil || header.Size == 0 {
		return err
	}
	file, err := p.from.Open(e.path)
	if err != nil {
		return err
	}
	defer file.Close()
	copied, err := io.CopyBuffer(p.archive, io.LimitReader(file, header.Size), p.buffer)
	if err == nil && copied < header.Size {
		return fmt.Errorf("%q shrank while it was read: try again", e.path)
	}
	return err
}

func (p *packer) describe(e entry) (header *tar.Header, err error) {
	mode := e.info.Mode()
	header = &tar.Header{Name: e.name, Mode: modeBits(mode), ModTime: e.info.ModTime(), Format: tar.FormatPAX}
	if header.ModTime.IsZero() {
		header.ModTime = time.Now()
	}
	switch mode.Type() {
	case 0:
		header.Typeflag, header.Size = tar.TypeReg, e.info.Size()
	case fs.ModeDir:
		header.Typeflag, header.Name = tar.TypeDir, e.name+"/"
	case fs.ModeSymlink:
		header.Typeflag = tar.TypeSymlink
		header.Linkname, err = fs.ReadLink(p.from, e.path)
	case fs.ModeNamedPipe:
		header.Typeflag = tar.TypeFifo
	case fs.ModeDevice:
		header.Typeflag = tar.TypeBlock
	case fs.ModeDevice | fs.ModeCharDevice:
		header.Typeflag = tar.TypeChar
	default:
		err = invalid("%q is of a kind that cannot be copied: leave it out", e.path)
	}
	if root, onDisk := p.from.(disk); onDisk && err == nil {
		err = p.describeInode(header, root, e)
	}
	return header, err
}

func (p *packer) describeInode(header *tar.Header, root disk, e entry) error {
	status := e.info.Sys().(*syscall.Stat_t)
	header.Uid, header.Gid = int(status.Uid), int(status.Gid)
	if status.Nlink > 1 && !e.info.IsDir() {
		id := inode{status.Dev, status.Ino}
		if first, seen := p.firstNames[id]; seen {
			header.Typeflag, header.Linkname, header.Size = tar.TypeLink, first, 0
			return nil
		}
		p.firstNames[id] = e.name
	}
	header.Devmajor, header.Devminor = int64(unix.Major(status.Rdev)), int64(unix.Minor(status.Rdev))
	if !p.portable && status.Blocks*512 < header.Size {
		setRecord(header, sparseRecord, "1")
	}
	xattrs, err := root.xattrs(e.path, p.buffer)
	for key, value := range xattrs {
		setRecord(header, xattrRecord+key, value)
	}
	return err
}
