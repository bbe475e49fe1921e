// Package outputlog stores the most recent output of a process on disk, as numbered chunks. Package process writes it,
// and any number of attached clients read it.
//
// A log is a folder of segments, each named by its first chunk's number. A segment is a run of records:
// the stream (1 byte), the data's length (4 bytes, big-endian) and the data.
package outputlog

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
)

const (
	headerSize     = 5
	segmentsPerLog = 16
	// heldSegments is what a log keeps under Hold.
	heldSegments = 4 * segmentsPerLog
	segmentName  = "%016x.log"
)

// Position counts bytes through a log. It means something only within one Log value.
type Position int64

// Log is one process's output. It has one writer.
type Log struct {
	dir         string
	segmentSize Position

	writing sync.Mutex
	file    *os.File // the last segment, opened by the first Append
	held    bool

	mu       sync.Mutex
	segments []segment
	last     engine.Seq
	end      Position
	ended    bool
	endedAt  engine.Seq // the last chunk before End
	changed  chan struct{}
}

type segment struct {
	first engine.Seq
	start Position
}

// New returns an empty log that keeps about the last keepBytes. Its folder is made by the first Append.
func New(dir string, keepBytes int64) *Log {
	return &Log{dir: dir, segmentSize: Position(keepBytes / segmentsPerLog), changed: make(chan struct{})}
}

// Open returns the log in dir, which may already exist. It drops a last record that a crash truncated.
func Open(dir string, keepBytes int64) (*Log, error) {
	l := New(dir, keepBytes)
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		found := segment{start: l.end}
		if _, err := fmt.Sscanf(entry.Name(), segmentName, &found.first); err != nil {
			continue
		}
		info, err := entry.Info()
		if err != nil {
			return nil, err
		}
		l.segments, l.end = append(l.segments, found), l.end+Position(info.Size())
	}
	if len(l.segments) == 0 {
		return l, nil
	}
	return l, l.recoverTail()
}

func (l *Log) recoverTail() error {
	tail := l.segments[len(l.segments)-1]
	data, err := os.ReadFile(l.path(tail))
	if err != nil {
		return err
	}
	whole := 0
	for l.last = tail.first - 1; len(data)-whole >= headerSize; l.last++ {
		stream, length := parseHeader(data[whole:])
		if stream == 0 || length > len(data)-whole-headerSize { // a power cut leaves zeros
			break
		}
		whole += headerSize + length
	}
	l.end = tail.start + Position(whole)
	if whole == len(data) {
		return nil
	}
	return os.Truncate(l.path(tail), int64(whole))
}

func parseHeader(header []byte) (guestapi.Stream, int) {
	return guestapi.Stream(header[0]), int(binary.BigEndian.Uint32(header[1:]))
}

func (l *Log) path(s segment) string { return filepath.Join(l.dir, fmt.Sprintf(segmentName, s.first)) }

// Move renames the log's folder. Its readers carry on.
func (l *Log) Move(dir string) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	err := os.Rename(l.dir, dir)
	if err == nil {
		l.dir = dir
	}
	return err
}

// Last returns the number of the newest chunk, and the position after it.
func (l *Log) Last() (engine.Seq, Position) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.last, l.end
}

// Size is the bytes on disk.
func (l *Log) Size() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.segments) == 0 {
		return 0
	}
	return int64(l.end - l.segments[0].start)
}

// Hold makes the log keep four times as much, or stop doing so.
func (l *Log) Hold(held bool) {
	l.writing.Lock()
	defer l.writing.Unlock()
	l.held = held
}

// Append adds the next chunk. After a failure the log is as it was, and the chunk can be offered again.
func (l *Log) Append(stream guestapi.Stream, data []byte) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	tail, err := l.openTail()
	if err != nil {
		return err
	}
	offset := int64(l.end - tail.start)
	header := binary.BigEndian.AppendUint32([]byte{byte(stream)}, uint32(len(data)))
	if _, err = l.file.WriteAt(header, offset); err == nil {
		_, err = l.file.WriteAt(data, offset+headerSize)
	}
	if err != nil {
		return errors.Join(err, l.file.Truncate(offset))
	}
	l.update(func() { l.last, l.end = l.last+1, l.end+Position(headerSize+len(data)) })
	return nil
}

func (l *Log) openTail() (tail segment, err error) {
	if count := len(l.segments); count > 0 && l.end-l.segments[count-1].start < l.segmentSize {
		tail = l.segments[count-1]
		if l.file == nil {
			l.file, err = os.OpenFile(l.path(tail), os.O_WRONLY, 0)
		}
		return tail, err
	}
	l.closeFile()
	tail = segment{first: l.last + 1, start: l.end}
	if err := os.Mkdir(l.dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return tail, err
	}
	if l.file, err = os.OpenFile(l.path(tail), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600); err != nil {
		return tail, err
	}
	kept := segmentsPerLog
	if l.held {
		kept = heldSegments
	}
	l.update(func() {
		l.segments = append(l.segments, tail)
		for len(l.segments) > kept+1 && err == nil {
			err = os.Remove(l.path(l.segments[0]))
			l.segments = l.segments[1:]
		}
	})
	return tail, err
}

func (l *Log) closeFile() {
	if l.file != nil {
		l.file.Close()
		l.file = nil
	}
}

// End makes the log's followers stop after its current last chunk, and closes its file. Chunks may still be appended,
// but only readers that are created afterwards get them.
func (l *Log) End() {
	l.writing.Lock()
	defer l.writing.Unlock()
	l.closeFile()
	l.update(func() {
		if !l.ended {
			l.ended, l.endedAt = true, l.last
		}
	})
}

func (l *Log) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	close(l.changed)
	l.changed = make(chan struct{})
}
