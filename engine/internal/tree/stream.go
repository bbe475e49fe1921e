package tree

import (
	"archive/tar"
	"errors"

	"example.com/space/engine/lib/tarfs"
)

// bufferSize is large, since each system call is slow in an emulated guest.
const bufferSize = 512 << 10

// The stream from Pack to Place is a tar, in which these records say what an entry is for.
const (
	roleRecord   = "SPACE.role"
	sparseRecord = "SPACE.sparse"
	xattrRecord  = tarfs.XattrRecord
)

// role is empty for an entry that belongs to the folder or archive that was opened last.
type role string

const (
	roleOnlyFile role = "only-file" // the one source, which may take the destination's name
	roleFile     role = "file"      // one of several sources
	roleFolder   role = "folder"    // opens a folder's contents
	roleArchive  role = "archive"   // opens an archive's contents
	roleImplied  role = "passing"   // a folder that is left as it is if it exists
	roleEnd      role = "end"       // without it, a stream cut between two entries would look whole
)

func isSparse(header *tar.Header) bool {
	return header.PAXRecords[sparseRecord] != "" || tarfs.IsSparse(header)
}

func isRegular(header *tar.Header) bool {
	return header.Typeflag == tar.TypeReg || header.Typeflag == tar.TypeGNUSparse || header.Typeflag == tar.TypeCont
}

// nextEntry passes over the headers that stand for no file, such as the one in which git records a commit.
func nextEntry(archive *tar.Reader) (*tar.Header, error) {
	const volumeLabel = 'V'
	for {
		header, err := archive.Next()
		if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return nil, err
		}
		if header.Typeflag != tar.TypeXGlobalHeader && header.Typeflag != volumeLabel {
			return header, nil
		}
	}
}
