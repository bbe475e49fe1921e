package files

import (
	"io"
	"path/filepath"

	"example.com/space/engine"
	"example.com/space/engine/lib/tarfs"
)

// Pack writes a tar of the file or folder. Links stay links; sockets and devices are left out.
// With preserve it keeps tarfs.KeepForCopy, and a report of what it left out follows the archive.
func (t Target) Pack(destination io.Writer, preserve bool) error {
	root, err := describe(t.path, t.folder, t.accounts.Names())
	switch {
	case err != nil:
		return err
	case root.Type == engine.FileOther:
		return engine.Errorf(engine.CodeInvalidRequest, "%s is neither a file nor a folder: use it from a command in the sandbox", t.path)
	case t.folder && root.Type != engine.FileDirectory:
		return engine.Errorf(engine.CodeInvalidRequest, "%s is not a folder: leave out the slash", t.path)
	}
	source, name := t.path, filepath.Base(t.path)
	if t.contents || t.path == "/" {
		name = tarfs.Contents
	}
	if t.folder && t.path != "/" {
		source += "/" // follows a link
	}
	var report engine.CopyReport
	options := t.packOptions()
	if preserve {
		options.Keep, options.Report = options.Keep|tarfs.KeepForCopy, report.Add
	}
	packer := tarfs.NewPacker(destination, options)
	if err := packer.AddTree(source, name); err != nil {
		return err
	}
	if err := packer.Close(); err != nil || !preserve {
		return err
	}
	return tarfs.WriteReport(destination, report)
}

func (t Target) packOptions() tarfs.PackOptions {
	names := t.accounts.Names()
	return tarfs.PackOptions{
		Keep:       tarfs.KeepOwners,
		OwnerNames: func(uid, gid uint32) (string, string) { return names.User(uid), names.Group(gid) },
	}
}
