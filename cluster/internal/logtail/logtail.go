// Package logtail reads a log file that is appended to, and occasionally truncated.
package logtail

import (
	"bytes"
	"context"
	"io"
	"os"
	"slices"
	"time"

	"example.com/space/cluster/internal/step"
)

const (
	followPoll = 200 * time.Millisecond
	markLines  = 3 // enough to find the place again
)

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
	defer file.Close()
	text, err := io.ReadAll(file)
	if err != nil {
		return err
	}
	if _, err := w.Write(Last(text, lines)); err != nil || !follow {
		return err
	}
	seen := Last(text, markLines)
	return step.Poll(ctx, followPoll, func() (bool, error) {
		added, found, err := readAdded(file, seen)
		if err == nil && len(added) > 0 {
			if !found {
				seen = nil
			}
			seen = Last(slices.Concat(seen, added), markLines)
			_, err = w.Write(added)
		}
		return false, err
	})
}

// readAdded returns what follows seen, the last lines read. A cut keeps the newest lines, so it may have moved them.
func readAdded(file *os.File, seen []byte) (added []byte, found bool, err error) {
	offset, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return nil, false, err
	}
	there := make([]byte, len(seen))
	if _, err := file.ReadAt(there, offset-int64(len(seen))); err == nil && bytes.Equal(there, seen) {
		added, err = io.ReadAll(file)
		return added, true, err
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return nil, false, err
	}
	text, err := io.ReadAll(file)
	if _, added, found := bytes.Cut(text, seen); found {
		return added, true, err
	}
	return text, false, err
}
