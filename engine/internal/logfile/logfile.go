// Package logfile keeps the engine's log file from growing without end.
package logfile

import (
	"bytes"
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// MaxBytes is the size at which the engine's log is cut.
const MaxBytes = 16 << 20

// Bounded returns a writer that cuts file to its newest lines whenever it would pass limit. It cuts in place, so that
// stderr stays the log and a crash is recorded too. It does so only to a regular file that is open for reading and
// appending, as `space up` opens it: a terminal, a pipe or a shell's redirection is returned as it is.
func Bounded(file *os.File, limit int64) io.Writer {
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return file
	}
	flags, err := unix.FcntlInt(file.Fd(), unix.F_GETFL, 0)
	if err != nil || flags&(unix.O_ACCMODE|unix.O_APPEND) != unix.O_RDWR|unix.O_APPEND {
		return file
	}
	return &bounded{file: file, limit: limit}
}

type bounded struct {
	mu    sync.Mutex
	file  *os.File
	limit int64
}

func (b *bounded) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if info, err := b.file.Stat(); err == nil && info.Size()+int64(len(line)) > b.limit {
		_ = b.cut(info.Size()) // a log that is too long is better than a lost line
	}
	return b.file.Write(line)
}

func (b *bounded) cut(size int64) error {
	newest := make([]byte, min(size, b.limit/4))
	if _, err := b.file.ReadAt(newest, size-int64(len(newest))); err != nil {
		return err
	}
	if err := b.file.Truncate(0); err != nil {
		return err
	}
	_, wholeLines, _ := bytes.Cut(newest, []byte("\n"))
	_, err := b.file.Write(wholeLines)
	return err
}
