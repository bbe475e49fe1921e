package tree

import (
	"archive/tar"
	"io"
	"io/fs"

	"example.com/space/engine/lib/tarfs"
)

// keptOfStages is the metadata that is packed from a tree on disk. An export has no sparse entries, since not every
// tool can read them.
const keptOfStages = tarfs.KeepExactTimes | tarfs.KeepOwners | tarfs.KeepHardLinks | tarfs.KeepXattrs | tarfs.KeepPipes | tarfs.KeepDevices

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
	archive := tarfs.NewPacker(w, tarfs.PackOptions{Keep: keptOfStages})
	if err := archive.AddTree(root, tarfs.Contents); err != nil {
		return err
	}
	return archive.Close()
}

// packer chooses the entries of a Copy, and marks each with its role.
type packer struct {
	from    fs.FS
	archive *tarfs.Packer
	extract func(source) (wasArchive bool, err error)
}

func newPacker(w io.Writer, from fs.FS) *packer {
	return &packer{from: from, archive: tarfs.NewPacker(w, tarfs.PackOptions{Keep: keptOfStages | tarfs.KeepHoles})}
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
	return p.archive.Close()
}

func (p *packer) mark(r role) error {
	return p.archive.AddHeader(&tar.Header{Typeflag: tar.TypeDir, Name: "./", PAXRecords: map[string]string{roleRecord: string(r)}}, nil)
}

func (p *packer) addSource(s source, alone bool) error {
	p.archive.ForgetLinks()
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
		if e.implied {
			return p.add(e, roleImplied)
		}
		return p.add(e, "")
	})
}

func (p *packer) add(e entry, r role) error {
	packed := tarfs.Entry{Path: e.path, Name: e.name, Info: e.info, FS: p.from}
	if root, onDisk := p.from.(disk); onDisk {
		packed.Path, packed.FS = root.path(e.path), nil
	}
	if r != "" {
		packed.Records = map[string]string{roleRecord: string(r)}
	}
	return p.archive.Add(packed)
}
