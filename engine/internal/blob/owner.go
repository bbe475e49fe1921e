package blob

import (
	"os"
	"path"
	"syscall"
)

// chownToOwner gives an object that root has put, and the folders above it, to the store's owner.
// In Kind the workers are root, and the control plane, which reads and deletes what they put, is not.
func (f Folder) chownToOwner(key Key) error {
	if os.Geteuid() != 0 {
		return nil
	}
	root, err := os.OpenRoot(string(f))
	if err != nil {
		return err
	}
	defer root.Close()
	info, err := root.Stat(".")
	if err != nil {
		return err
	}
	owner := info.Sys().(*syscall.Stat_t)
	for name := string(key); name != "." && owner.Uid != 0 && err == nil; name = path.Dir(name) {
		err = root.Lchown(name, int(owner.Uid), int(owner.Gid))
	}
	return err
}
