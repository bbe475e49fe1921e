package tarfs

import (
	"archive/tar"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// XattrRecord starts the name of a PAX record that holds an extended attribute.
const XattrRecord = "SCHILY.xattr."

// defaultACL is set on a folder last, or the entries that are unpacked into it would inherit it.
const defaultACL = "system.posix_acl_default"

func (p *Packer) addXattrs(header *tar.Header, path string) error {
	// Most files have none, and asking for the size alone spares the kernel a buffer.
	size, err := unix.Llistxattr(path, nil)
	if err == nil && size > 0 {
		size, err = unix.Llistxattr(path, p.buffer)
	}
	if errors.Is(err, unix.ENOTSUP) || err == nil && size == 0 {
		return nil
	} else if err != nil {
		return &fs.PathError{Op: "listxattr", Path: path, Err: err}
	}
	for name := range strings.SplitSeq(string(p.buffer[:size-1]), "\x00") {
		switch size, err := unix.Lgetxattr(path, name, p.buffer); {
		case errors.Is(err, unix.ENODATA): // it has just been removed
		case err != nil:
			return &fs.PathError{Op: "getxattr", Path: path, Err: err}
		case strings.Contains(name, "="):
			p.Report.notef(path, "left out the extended attribute %.80q: a tar cannot hold that name", name)
		default:
			SetRecord(header, XattrRecord+name, string(p.buffer[:size]))
		}
	}
	return nil
}

// xattrs returns those of an entry's extended attributes that are to be kept.
func (u *unpacker) xattrs(name string, header *tar.Header) (kept map[string]string) {
	if !u.Preserve {
		return nil
	}
	var refused []string
	for record, value := range header.PAXRecords {
		switch key, isXattr := strings.CutPrefix(record, XattrRecord); {
		case !isXattr:
		case !u.Trusted && !strings.HasPrefix(key, "user."):
			refused = append(refused, key)
		case kept == nil:
			kept = map[string]string{key: value}
		default:
			kept[key] = value
		}
	}
	slices.Sort(refused)
	for _, key := range refused {
		u.Report.notef(u.path(name), "left out the extended attribute %.80q: only user.* attributes are taken from a sandbox", key)
	}
	return kept
}

// setXattrs reports those that the filesystem does not take.
func (u *unpacker) setXattrs(name string, xattrs map[string]string, set func(key string, value []byte) error) {
	if len(xattrs) == 0 {
		return
	}
	for _, key := range slices.Sorted(maps.Keys(xattrs)) {
		if err := set(key, []byte(xattrs[key])); err != nil {
			u.Report.notef(u.path(name), "left out the extended attribute %.80q: %v", key, err)
		}
	}
}

func onPath(path string) func(string, []byte) error {
	return func(key string, value []byte) error { return unix.Lsetxattr(path, key, value, 0) }
}
