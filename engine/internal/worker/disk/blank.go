package disk

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
)

// features are the ext4 features of the base template. They are listed in full, since mke2fs's defaults vary by host.
// With meta_bg the guest can grow the filesystem online to any size.
const features = "none,has_journal,ext_attr,dir_index,filetype,meta_bg,extent,64bit,flex_bg," +
	"sparse_super,large_file,huge_file,dir_nlink,extra_isize,metadata_csum"

// Blank makes an empty, sparse ext4 image at path, which must not exist.
func Blank(ctx context.Context, path string, sizeMiB int) error {
	const (
		bytesPerInode = "8192" // node_modules is mostly tiny files
		maxJournalMiB = 32
	)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(file.Truncate(int64(sizeMiB)<<20), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	// The file is new and sparse, so its journal and inode tables are zero already.
	mkfs := exec.CommandContext(ctx, "mke2fs", "-q", "-F", "-t", "ext4", "-b", "4096", "-I", "256", "-i", bytesPerInode, "-m", "0",
		"-J", fmt.Sprintf("size=%d", min(max(sizeMiB/8, 4), maxJournalMiB)), "-L", "root", "-O", features,
		"-E", "lazy_itable_init=1,lazy_journal_init=1,root_owner=0:0", path)
	output, err := mkfs.CombinedOutput()
	if err == nil {
		return nil
	}
	err = fmt.Errorf("make a disk of %d MiB with mke2fs: %w: %s; run `space doctor`", sizeMiB, err, bytes.TrimSpace(output))
	return errors.Join(err, ctx.Err(), os.Remove(path))
}
