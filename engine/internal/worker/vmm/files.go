package vmm

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
)

// LinkInto hard-links files into a jail's folder, each under its key. Unlike mounts, links cost the host nothing.
func LinkInto(dir string, files map[string]string) error {
	for name, source := range files {
		if err := os.Link(source, filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return nil
}

// Relink replaces a file in a jail's folder.
func Relink(source, target string) error {
	if err := os.Remove(target); err != nil {
		return err
	}
	return os.Link(source, target)
}

// Seal makes a snapshot's files owned by root, and read-only for the VMMs that they are linked to.
func (s Snapshot) Seal() error {
	return errors.Join(os.Chown(s.Memory, 0, 0), os.Chmod(s.Memory, 0o444), os.Chown(s.State, 0, 0), os.Chmod(s.State, 0o444))
}

// WithShortPath calls use with another name for path that fits in the 108 bytes of a socket's address.
func WithShortPath(path string, use func(short string) error) error {
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(path)))
}

// DialSocket connects to the Unix socket at path, however long that is.
func DialSocket(ctx context.Context, path string) (conn net.Conn, err error) {
	err = WithShortPath(path, func(short string) (err error) {
		conn, err = new(net.Dialer).DialContext(ctx, "unix", short)
		return err
	})
	return conn, err
}
