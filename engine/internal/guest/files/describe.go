package files

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"example.com/space/engine"
	"example.com/space/engine/internal/guest/account"
)

const permissionBits = 0o7777

func status(info fs.FileInfo) *syscall.Stat_t { return info.Sys().(*syscall.Stat_t) }

func stat(path string, follow bool) (fs.FileInfo, error) {
	if follow {
		return os.Stat(path)
	}
	return os.Lstat(path)
}

// Describe describes the file that Open returned, which may have lost its name since.
func (t Target) Describe(file *os.File) (engine.FileInfo, error) {
	info, err := file.Stat()
	if err != nil {
		return engine.FileInfo{}, err
	}
	return description(t.path, info, t.accounts.Names()), nil
}

func describe(path string, follow bool, names account.Names) (engine.FileInfo, error) {
	info, err := stat(path, follow)
	if err != nil {
		return engine.FileInfo{}, err
	}
	return description(path, info, names), nil
}

func description(path string, info fs.FileInfo, names account.Names) engine.FileInfo {
	raw := status(info)
	described := engine.FileInfo{
		Name: filepath.Base(path), Path: path, Type: engine.FileOther,
		Size: info.Size(), Mode: raw.Mode & permissionBits, ModifiedAt: info.ModTime().UTC(),
		UID: raw.Uid, GID: raw.Gid, Owner: names.User(raw.Uid), Group: names.Group(raw.Gid),
	}
	switch info.Mode().Type() {
	case 0:
		described.Type = engine.FileRegular
	case fs.ModeDir:
		described.Type = engine.FileDirectory
	case fs.ModeSymlink:
		described.Type = engine.FileSymlink
		described.LinkTarget, _ = os.Readlink(path) // some links in /proc lead nowhere
	}
	return described
}
