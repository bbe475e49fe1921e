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

func describe(path string, follow bool, names account.Names) (engine.FileInfo, error) {
	stat := os.Lstat
	if follow {
		stat = os.Stat
	}
	info, err := stat(path)
	if err != nil {
		return engine.FileInfo{}, err
	}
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
	return described, nil
}
