package engine

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
)

// FileVersion says what is at a path: NoFile, or "file:", "executable:" or "link:" and the SHA-256 of its content or
// target, in lower-case hexadecimal.
type FileVersion string

// NoFile is the version of a path at which there is nothing.
const NoFile FileVersion = "absent"

// NewFileVersion returns the version of a regular file or a link.
func NewFileVersion(mode fs.FileMode, digest [sha256.Size]byte) FileVersion {
	kind := "file"
	if mode&fs.ModeSymlink != 0 {
		kind = "link"
	} else if mode&0o100 != 0 {
		kind = "executable"
	}
	return FileVersion(fmt.Sprintf("%s:%x", kind, digest))
}

// The PAX records of an entry in an update's tar.
const (
	// ExpectRecord holds the FileVersion that the entry may replace. Every entry has one.
	ExpectRecord = "SPACE.expect"
	// RemoveRecord, with the value "true", removes the path. With NoFile it removes a folder, if that is empty.
	RemoveRecord = "SPACE.remove"
)

// FilesUpdated is the result of an update of many files.
type FilesUpdated struct {
	Done     int    `json:"done" doc:"The number of entries that were applied, counted from the first."`
	Conflict string `json:"conflict,omitempty" doc:"Why the update stopped at the next entry. The text comes from the guest."`
}
