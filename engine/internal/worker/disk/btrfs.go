package disk

import (
	"encoding/binary"
	"math"
	"os"
)

// btrfsSearch is the argument of BTRFS_IOC_TREE_SEARCH_V2, from linux/btrfs.h.
type btrfsSearch struct {
	_                          uint64 // the file's own tree
	minInode, maxInode         uint64
	minOffset, maxOffset       uint64
	_, maxTransaction          uint64
	minType, maxType, count, _ uint32
	_                          [4]uint64
	size                       uint64
	// items has room for the largest inline extent.
	items [64 << 10]byte
}

// extents reads a file's extents from btrfs's own tree. FIEMAP would also find out whether each is shared, which takes
// seconds for a few hundred snapshots. The tree lacks recent writes, so it is good only for estimates. The search fails
// on another filesystem, and without CAP_SYS_ADMIN.
func (s *btrfsSearch) extents(file *os.File, inode uint64) (extents []Extent, _ error) {
	const iocTreeSearch, extentData, headerBytes = 0xc0709411, 108, 32
	s.minInode, s.maxInode, s.minType, s.maxType = inode, inode, extentData, extentData
	s.minOffset, s.maxOffset, s.maxTransaction, s.size = 0, math.MaxUint64, math.MaxUint64, uint64(len(s.items))
	for {
		s.count = math.MaxUint32
		if err := ioctl(file, iocTreeSearch, s); err != nil {
			return nil, err
		} else if s.count == 0 {
			return extents, nil
		}
		rest := s.items[:]
		for range s.count {
			offset, end := binary.NativeEndian.Uint64(rest[16:]), headerBytes+binary.NativeEndian.Uint32(rest[28:])
			if extent, isHole := parseBtrfsExtent(int64(offset), rest[headerBytes:end]); !isHole {
				extents = append(extents, extent)
			}
			s.minOffset, rest = offset+1, rest[end:]
		}
	}
}

// parseBtrfsExtent reads a struct btrfs_file_extent_item, from linux/btrfs_tree.h.
func parseBtrfsExtent(start int64, item []byte) (_ Extent, isHole bool) {
	const (
		ramBytes, encoding, kind, diskAddress, offsetInExtent, length = 8, 16, 20, 21, 37, 45
		inline, regular                                               = 0, 1
	)
	field := func(at int) int64 { return int64(binary.LittleEndian.Uint64(item[at:])) }
	if item[kind] == inline {
		return Extent{Start: start, End: start + field(ramBytes), Opaque: true, unplaced: true}, false
	}
	extent := Extent{Start: start, End: start + field(length), Physical: field(diskAddress)}
	encoded := binary.LittleEndian.Uint32(item[encoding:]) != 0
	if extent.Opaque = encoded || item[kind] != regular; !encoded {
		extent.Physical += field(offsetInExtent)
	}
	return extent, field(diskAddress) == 0
}
