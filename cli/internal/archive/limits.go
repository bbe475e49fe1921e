package archive

import (
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"
)

const (
	maxPathBytes = 4095
	// maxNamesBytes bounds the memory for all the paths of one copy, which allows about two million paths.
	maxNamesBytes     = 384 << 20
	nameOverheadBytes = 128
	maxReserveBytes   = 1 << 30
)

// limits bounds the memory and disk space that an archive may use, because the guest decides the archive's length.
type limits struct {
	namesBytes int
	measure    func(fd int, disk *unix.Statfs_t) error
	// reserves is the space that must stay free on each filesystem: a tenth of its initial free space, up to
	// maxReserveBytes.
	reserves map[unix.Fsid]int64
}

func newLimits() *limits {
	return &limits{namesBytes: maxNamesBytes, measure: unix.Fstatfs, reserves: map[unix.Fsid]int64{}}
}

// TakeName implements tarfs.Limits.
func (r *limits) TakeName(name string) error {
	if len(name) > maxPathBytes {
		return fmt.Errorf("the path %.200q is longer than %d bytes", name, maxPathBytes)
	}
	if r.namesBytes -= len(name) + nameOverheadBytes; r.namesBytes < 0 {
		return errors.New("there are too many files for one copy: copy a part, or take a tar with `space cp SANDBOX:PATH -`")
	}
	return nil
}

// TakeSpace implements tarfs.Limits.
func (r *limits) TakeSpace(fd int, size int64) error {
	var disk unix.Statfs_t
	if r.measure(fd, &disk) != nil || disk.Blocks == 0 { // some filesystems do not tell
		return nil
	}
	free := int64(disk.Bavail) * disk.Bsize
	if _, known := r.reserves[disk.Fsid]; !known {
		r.reserves[disk.Fsid] = min(free/10, maxReserveBytes)
	}
	if size > free-r.reserves[disk.Fsid] {
		return fmt.Errorf("its %s would almost fill this disk, which has %s free",
			humanize.IBytes(uint64(size)), humanize.IBytes(uint64(free)))
	}
	return nil
}
