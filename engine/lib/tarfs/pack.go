package tarfs

import (
	"archive/tar"
	"bufio"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Keep is a set of what an archive holds beyond files, folders, symbolic links, modes and times in whole seconds.
type Keep uint

// The members of Keep.
const (
	KeepExactTimes Keep = 1 << iota
	KeepAccessTimes
	KeepOwners
	// KeepHardLinks packs the further names of a regular file as links to the first.
	KeepHardLinks
	KeepXattrs
	// KeepHoles packs sparse files in GNU's PAX format 1.0, which GNU tar, bsdtar, Go and Python read.
	KeepHoles
	KeepPipes
	// KeepDevices also extends KeepHardLinks to what is not a regular file.
	KeepDevices

	// KeepForCopy is what `cp -a` keeps for a user who is not root.
	KeepForCopy = KeepExactTimes | KeepAccessTimes | KeepHardLinks | KeepXattrs | KeepHoles | KeepPipes
)

// PackOptions say what a Packer keeps.
type PackOptions struct {
	Keep Keep
	// OwnerNames, if set, adds names to the ids of KeepOwners.
	OwnerNames func(uid, gid uint32) (user, group string)
	Report     Reporter
}

// Sink is a buffered destination that can take a file's bytes without a copy.
type Sink interface {
	io.Writer
	// MoveFrom takes up to limit bytes from the file's offset on, and may stop short for no reason.
	MoveFrom(file *os.File, limit int64) (int64, error)
}

// Packer writes a tar.
type Packer struct {
	PackOptions
	out     io.Writer
	flush   func() error
	buffer  []byte
	headers headerEncoder
	// firstNames holds the files that have several names.
	firstNames map[inode]string
}

type inode struct{ device, number uint64 }

// NewPacker returns a Packer, whose Close ends the archive.
func NewPacker(w io.Writer, options PackOptions) *Packer {
	p := &Packer{
		PackOptions: options, out: w, flush: func() error { return nil },
		buffer: make([]byte, bufferBytes), firstNames: map[inode]string{},
	}
	if _, buffered := w.(Sink); !buffered {
		out := bufio.NewWriterSize(w, 2*bufferBytes)
		p.out, p.flush = out, out.Flush
	}
	return p
}

// Close ends the archive.
func (p *Packer) Close() error {
	if _, err := p.out.Write(zeros[:2*blockBytes]); err != nil {
		return err
	}
	return p.flush()
}

// ForgetLinks keeps later entries from being packed as hard links to earlier ones.
func (p *Packer) ForgetLinks() { clear(p.firstNames) }

// Entry is one file, folder or link to pack.
type Entry struct {
	// Path is where it is read, and Name what the archive calls it.
	Path, Name string
	// Info describes it, without following a link.
	Info fs.FileInfo
	// FS holds Path, and implements fs.ReadLinkFS. If it is nil, Path is on this machine.
	// Owners, hard links, holes and extended attributes are kept only then.
	FS fs.FS
	// Records are added to the entry's PAX header.
	Records map[string]string
}

// AddTree packs the file or folder at source as name, with all that is below it. The name of a folder may be Contents.
func (p *Packer) AddTree(source, name string) error {
	info, err := os.Lstat(source)
	if err != nil {
		return err
	}
	if name != Contents {
		if err := p.Add(Entry{Path: source, Name: name, Info: info}); err != nil || !info.IsDir() {
			return err
		}
	}
	children, err := os.ReadDir(source)
	if err != nil {
		return err
	}
	for _, child := range children {
		// Joining would clean "link/.." into another folder.
		childPath, childName := source+"/"+child.Name(), path.Join(name, child.Name())
		if source[len(source)-1] == '/' {
			childPath = source + child.Name()
		}
		if err := p.AddTree(childPath, childName); errors.Is(err, fs.ErrNotExist) {
			p.Report.notef(childPath, "left out, since it was removed during the copy")
		} else if err != nil {
			return err
		}
	}
	return nil
}

// Add packs one entry, without what a folder holds. If the entry has gone, the archive stays valid.
func (p *Packer) Add(entry Entry) error {
	kind, unkept := p.kindOf(entry.Info.Mode())
	if unkept != "" {
		p.Report.notef(entry.Path, "left out, since it is %s", unkept)
		return nil
	}
	header := p.describe(entry, kind)
	id, shared := p.sharedInode(entry)
	if first, seen := p.firstNames[id]; shared && seen {
		header.Typeflag, header.Linkname = tar.TypeLink, first
		return p.writeHeader(header)
	}
	if entry.FS == nil && p.Keep&KeepXattrs != 0 {
		if err := p.addXattrs(header, entry.Path); err != nil {
			return err
		}
	}
	err := p.write(header, entry)
	if err == nil && shared {
		p.firstNames[id] = entry.Name
	}
	return err
}

// AddHeader packs an entry that the caller has described, with header.Size bytes of content.
func (p *Packer) AddHeader(header *tar.Header, content io.Reader) error {
	if err := p.writeHeader(header); err != nil || header.Size == 0 {
		return err
	}
	if err := p.copy(content, header.Size, header.Name); err != nil {
		return err
	}
	return p.pad(header.Size)
}

func (p *Packer) kindOf(mode fs.FileMode) (kind byte, unkept string) {
	switch kind := mode.Type(); {
	case kind == 0:
		return tar.TypeReg, ""
	case kind == fs.ModeDir:
		return tar.TypeDir, ""
	case kind == fs.ModeSymlink:
		return tar.TypeSymlink, ""
	case kind == fs.ModeNamedPipe && p.Keep&KeepPipes != 0:
		return tar.TypeFifo, ""
	case kind == fs.ModeNamedPipe:
		return 0, "a named pipe"
	case kind&fs.ModeDevice == 0:
		return 0, "a socket"
	case p.Keep&KeepDevices == 0:
		return 0, "a device"
	case kind&fs.ModeCharDevice != 0:
		return tar.TypeChar, ""
	default:
		return tar.TypeBlock, ""
	}
}

func (p *Packer) describe(entry Entry, kind byte) *tar.Header {
	header := &tar.Header{
		Typeflag: kind, Name: entry.Name, Mode: ModeBits(entry.Info.Mode()), ModTime: entry.Info.ModTime(),
		PAXRecords: maps.Clone(entry.Records),
	}
	if kind == tar.TypeDir {
		header.Name += "/"
	}
	if header.ModTime.IsZero() {
		header.ModTime = time.Now()
	}
	if p.Keep&KeepExactTimes == 0 {
		header.ModTime = header.ModTime.Truncate(time.Second)
	}
	if entry.FS != nil {
		return header
	}
	status := entry.status()
	header.Devmajor, header.Devminor = int64(unix.Major(status.Rdev)), int64(unix.Minor(status.Rdev))
	if p.Keep&KeepAccessTimes != 0 {
		header.AccessTime = time.Unix(status.Atim.Unix())
	}
	if p.Keep&KeepOwners != 0 {
		if header.Uid, header.Gid = int(status.Uid), int(status.Gid); p.OwnerNames != nil {
			header.Uname, header.Gname = p.OwnerNames(status.Uid, status.Gid)
		}
	}
	return header
}

func (e Entry) status() *syscall.Stat_t { return e.Info.Sys().(*syscall.Stat_t) }

func (p *Packer) sharedInode(entry Entry) (id inode, shared bool) {
	linkable := entry.Info.Mode().IsRegular() || p.Keep&KeepDevices != 0 && !entry.Info.IsDir()
	if entry.FS != nil || p.Keep&KeepHardLinks == 0 || !linkable {
		return inode{}, false
	}
	status := entry.status()
	return inode{status.Dev, status.Ino}, status.Nlink > 1
}

func (p *Packer) write(header *tar.Header, entry Entry) (err error) {
	switch {
	case header.Typeflag == tar.TypeReg && entry.FS == nil:
		return p.addFile(header, entry)
	case header.Typeflag == tar.TypeReg && entry.Info.Size() > 0:
		file, err := entry.FS.Open(entry.Path)
		if err != nil {
			return err
		}
		defer file.Close()
		header.Size = entry.Info.Size()
		return p.AddHeader(header, file)
	case header.Typeflag == tar.TypeSymlink && entry.FS == nil:
		header.Linkname, err = os.Readlink(entry.Path)
	case header.Typeflag == tar.TypeSymlink:
		header.Linkname, err = fs.ReadLink(entry.FS, entry.Path)
	}
	if err != nil {
		return err
	}
	return p.writeHeader(header)
}

func (p *Packer) writeHeader(header *tar.Header) error {
	_, err := p.out.Write(p.headers.encode(header))
	return err
}

func (p *Packer) pad(size int64) error {
	_, err := p.out.Write(zeros[:padding(size)])
	return err
}
