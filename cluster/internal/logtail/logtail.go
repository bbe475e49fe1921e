// Package logtail reads a log file that is appended to, and now and then cut short.
package logtail

import (
	"bytes"
	"context"
	"io"
	"os"
	"time"
)

const followPoll = 200 * time.Millisecond

// Last returns the last n lines of text, or all of it if n is negative.
func Last(text []byte, n int) []byte {
	if n < 0 {
		return text
	}
	start := len(text)
	for ; n > 0 && start > 0; n-- {
		start = bytes.LastIndexByte(text[:start-1], '\n') + 1
	}
	return text[start:]
}

// Copy writes the file's last lines to w. With follow it goes on writing what is added, until ctx ends.
func Copy(ctx context.Context, w io.Writer, path string, lines int, follow bool) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(file)
	if err != nil {
		return err
	}
	if _, err := w.Write(Last(text, lines)); err != nil || !follow {
		return err
	}
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(followPoll):
		}
		if err := copyAdded(w, file); err != nil {
			return err
		}
	}
}

func copyAdded(w io.Writer, file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	offset, err := file.Seek(0, io.SeekCurrent)
	if err == nil && info.Size() < offset {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err == nil {
		_, err = io.Copy(w, file)
	}
	return err
}
