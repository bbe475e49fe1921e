package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

const (
	// BallastBytes is the size of the ballast: a file that reserves space on the disk under the pool, and is shrunk
	// when something else fills that disk.
	BallastBytes = 256 << 20
	// The ballast is freed in parts, and only when the disk is full. Any earlier, the writer that is filling the disk
	// would take that space too.
	ballastPartBytes = 64 << 20
	fullBelowBytes   = 16 << 20
)

func (p Pool) ballast() string { return filepath.Join(p.dataDir, "ballast") }

// TakeBallast allocates the ballast at its full size.
func (p Pool) TakeBallast() error {
	if info, err := os.Stat(p.ballast()); err == nil && info.Size() == BallastBytes {
		return nil
	}
	file, err := os.OpenFile(p.ballast(), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if err = unix.Fallocate(int(file.Fd()), 0, 0, BallastBytes); errors.Is(err, unix.EOPNOTSUPP) {
		err = nil // such a filesystem gets no ballast
	}
	return errors.Join(os.NewSyscallError("fallocate", err), file.Close())
}

// DropBallast frees a part of the ballast if the disk under the pool is full.
func (p Pool) DropBallast() error {
	var under unix.Statfs_t
	if err := unix.Statfs(p.dataDir, &under); err != nil || int64(under.Bavail)*under.Bsize >= fullBelowBytes {
		return err
	}
	info, err := os.Stat(p.ballast())
	if errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 {
		return nil
	} else if err != nil {
		return err
	}
	return os.Truncate(p.ballast(), max(info.Size()-ballastPartBytes, 0))
}
