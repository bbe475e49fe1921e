// Package tarfs packs trees of files into tar streams, and unpacks them. The CLI, the worker and the guest's agent share
// it. It is not offered to other programs.
package tarfs

import (
	"archive/tar"
	"io/fs"

	"golang.org/x/sys/unix"
)

const (
	blockBytes = 512
	// bufferBytes is large because each system call is expensive in an emulated guest.
	bufferBytes = 256 << 10
)

// Contents is the name of what a folder holds, without the folder itself.
const Contents = "."

// ModeBits returns the permission, set-id and sticky bits of a mode, as chmod takes them.
func ModeBits(mode fs.FileMode) int64 {
	bits := int64(mode.Perm())
	if mode&fs.ModeSetuid != 0 {
		bits |= unix.S_ISUID
	}
	if mode&fs.ModeSetgid != 0 {
		bits |= unix.S_ISGID
	}
	if mode&fs.ModeSticky != 0 {
		bits |= unix.S_ISVTX
	}
	return bits
}

// SetRecord adds a PAX record to a header.
func SetRecord(header *tar.Header, key, value string) {
	if header.PAXRecords == nil {
		header.PAXRecords = map[string]string{}
	}
	header.PAXRecords[key] = value
}

// padding is how many bytes follow size bytes of data to fill their last block.
func padding(size int64) int64 { return -size & (blockBytes - 1) }

var zeros [4096]byte
