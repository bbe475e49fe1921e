package build

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"
)

// logFile is a build's log on disk, which readers can follow as it grows.
type logFile struct {
	mu      sync.Mutex
	path    string
	file    *os.File // nil after moveTo
	size    int64
	ended   bool
	changed chan struct{}
}

func createLogFile(path string) (*logFile, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	return &logFile{path: path, file: file, changed: make(chan struct{})}, err
}

// append adds a line whole or not at all.
func (l *logFile) append(line []byte) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.file == nil {
		return false
	}
	if _, err := l.file.WriteAt(line, l.size); err != nil {
		return false
	}
	l.size += int64(len(line))
	l.announce()
	return true
}

func (l *logFile) announce() {
	close(l.changed)
	l.changed = make(chan struct{})
}

// moveTo closes the log, and moves it to a path that survives a restart of the worker.
func (l *logFile) moveTo(path string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	err := errors.Join(l.file.Truncate(l.size), l.file.Sync(), l.file.Close(), os.Rename(l.path, path))
	l.file, l.path = nil, path
	return err
}

// end makes the readers that follow the log return io.EOF.
func (l *logFile) end() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ended = true
	l.announce()
}

func (l *logFile) state() (size int64, ended bool, changed <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.size, l.ended, l.changed
}

func (l *logFile) read(ctx context.Context, follow bool) (io.ReadCloser, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	file, err := os.Open(l.path)
	if err != nil {
		return nil, err
	}
	reader := &logReader{log: l, file: file, follow: follow, unread: l.size, known: l.size}
	reader.ctx, reader.cancel = context.WithCancel(ctx)
	return reader, nil
}

type logReader struct {
	ctx           context.Context
	cancel        context.CancelFunc
	log           *logFile
	file          *os.File
	follow        bool
	known, unread int64
}

func (r *logReader) Read(p []byte) (int, error) {
	for r.unread == 0 {
		size, ended, changed := r.log.state()
		if !r.follow || ended && size == r.known {
			return 0, io.EOF
		}
		if r.known, r.unread = size, size-r.known; r.unread == 0 {
			select {
			case <-changed:
			case <-r.ctx.Done():
				return 0, r.ctx.Err()
			}
		}
	}
	n, err := r.file.Read(p[:min(int64(len(p)), r.unread)])
	r.unread -= int64(n)
	return n, err
}

func (r *logReader) Close() error {
	r.cancel()
	return r.file.Close()
}
