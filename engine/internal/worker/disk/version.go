package disk

import (
	"os"
	"syscall"
)

// Version identifies a file's content within one filesystem. It survives links and renames, and changes with a write.
type Version struct {
	Inode    uint64 `json:"inode"`
	Size     int64  `json:"size"`
	Modified int64  `json:"modified"`
}

// VersionOf returns the zero Version for a file that is missing or cannot be examined.
func VersionOf(path string) Version {
	info, err := os.Stat(path)
	if err != nil {
		return Version{}
	}
	return Version{Inode: info.Sys().(*syscall.Stat_t).Ino, Size: info.Size(), Modified: info.ModTime().UnixNano()}
}
