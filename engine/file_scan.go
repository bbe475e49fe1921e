package engine

import (
	"fmt"
	"strconv"
	"strings"
)

// ScannedFile is an entry of a scanned folder. Its path comes from the guest: trust nothing about it.
type ScannedFile struct {
	// Path is relative to the scan's root, and need not be UTF-8.
	Path string
	// Mode is that of stat(2), with the bits of the type.
	Mode  uint32
	Stamp FileStamp
}

// FileStamp shows whether a file has changed, without reading the file. Compare stamps for equality, never for
// order: a guest's clock steps, and a rollback brings old files back.
type FileStamp struct {
	Size, Inode int64
	// Modified and Changed are mtime and ctime in nanoseconds. Changed is zero for a file so new that a further
	// write could get the same time, and such a stamp proves nothing.
	Modified, Changed int64
}

// NewFileStamp returns the stamp of a file at the time now.
func NewFileStamp(size, inode, modified, changed, now int64) FileStamp {
	const clockTick = 50e6 // well above the kernel's coarsest
	if changed > now-clockTick && changed < now+clockTick {
		changed = 0
	}
	return FileStamp{Size: size, Inode: inode, Modified: modified, Changed: changed}
}

// AppendRecord appends "MODE SIZE INODE MTIME CTIME PATH" and a NUL, with the numbers in hexadecimal.
// JSON would lose the bytes of a name, and cost an emulated guest more than the scan does.
func (f ScannedFile) AppendRecord(record []byte) []byte {
	for _, number := range [...]int64{int64(f.Mode), f.Stamp.Size, f.Stamp.Inode, f.Stamp.Modified, f.Stamp.Changed} {
		record = append(strconv.AppendInt(record, number, 16), ' ')
	}
	return append(append(record, f.Path...), 0)
}

// ParseScannedFile reads a record without its NUL.
func ParseScannedFile(record string) (ScannedFile, error) {
	var numbers [5]int64
	rest := record
	for i := range numbers {
		field, after, found := strings.Cut(rest, " ")
		number, err := strconv.ParseInt(field, 16, 64)
		if err != nil || !found {
			return ScannedFile{}, fmt.Errorf("%.80q does not describe a file", record)
		}
		numbers[i], rest = number, after
	}
	stamp := FileStamp{Size: numbers[1], Inode: numbers[2], Modified: numbers[3], Changed: numbers[4]}
	return ScannedFile{Path: rest, Mode: uint32(numbers[0]), Stamp: stamp}, nil
}
