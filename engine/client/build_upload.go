package client

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"example.com/space/engine"
	"example.com/space/engine/client/internal/contextdir"
)

func (c *Client) sendContext(ctx context.Context, build engine.Build, options BuildOptions, report reporter) error {
	limits := contextdir.Limits{Files: engine.MaxContextFiles, Bytes: engine.MaxContextBytes}
	dir, err := contextdir.Open(ctx, options.ContextDir, build.Needs.Sources, options.IgnoreFile, limits)
	if err != nil {
		return err
	}
	defer dir.Close()
	for _, name := range dir.Skipped {
		report.noticef("Left %q out of the context: it is a pipe or a device.", name)
	}
	if err := dir.Hash(ctx); err != nil {
		return err
	}
	missing, err := c.UploadListing(ctx, build.ID, dir.Entries)
	if err != nil {
		return err
	}
	files := dir.Holding(missing.Digests)
	var size int64
	for _, file := range files {
		size += file.Size
	}
	if len(files) > 0 {
		sent := &meter{report: report, transfer: engine.Transfer{Name: "context", Total: size}}
		err := pipe(ctx, func(w io.Writer) error {
			buffered := bufio.NewWriterSize(w, 256<<10)
			if err := dir.Pack(ctx, buffered, sent, files); err != nil {
				return err
			}
			return buffered.Flush()
		}, func(r io.Reader) error { return c.UploadContent(ctx, build.ID, r) })
		if sent.stop(err == nil); err != nil {
			return err
		}
	}
	total := 0
	for _, entry := range dir.Entries {
		if entry.Type == engine.FileRegular {
			total++
		}
	}
	report.noticef("Context: sent %d of %d files (%s).", len(files), total, humanize.IBytes(uint64(size)))
	return nil
}

func (c *Client) sendArchive(ctx context.Context, id engine.BuildID, options BuildOptions, report reporter) error {
	sent := &meter{report: report, transfer: engine.Transfer{Name: "archive", Total: options.ArchiveSize}}
	err := pipe(ctx, func(w io.Writer) error {
		if _, err := io.Copy(io.MultiWriter(w, sent), options.Archive); err != nil {
			return fmt.Errorf("cannot read the archive: %w", err)
		}
		return nil
	}, func(r io.Reader) error { return c.UploadArchive(ctx, id, r) })
	sent.stop(err == nil)
	return err
}

// pipe uploads what write writes. It does not wait for write, which may be stuck on a standard input.
func pipe(ctx context.Context, write func(io.Writer) error, upload func(io.Reader) error) error {
	reader, writer := io.Pipe()
	defer reader.Close()
	defer context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })()
	failed := make(chan error, 1)
	go func() {
		err := write(writer)
		failed <- err
		writer.CloseWithError(err)
	}()
	err := upload(reader)
	select {
	case cause := <-failed:
		if cause != nil && !errors.Is(cause, io.ErrClosedPipe) { // The engine saw only a short upload.
			return cause
		}
	default:
	}
	return err
}

// meter reports the bytes that are written to it, until it is stopped.
type meter struct {
	mu       sync.Mutex
	report   reporter
	transfer engine.Transfer
	reported time.Time
}

func (m *meter) Write(data []byte) (int, error) {
	const interval = 200 * time.Millisecond
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.transfer.Bytes += int64(len(data)); time.Since(m.reported) >= interval && m.transfer.Bytes != m.transfer.Total {
		m.send()
	}
	return len(data), nil
}

func (m *meter) stop(complete bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if complete {
		m.transfer.Total = m.transfer.Bytes
		m.send()
	}
	m.report = nil
}

func (m *meter) send() {
	m.reported = time.Now()
	m.report.send(engine.BuildEvent{Type: engine.BuildTransfer, Transfer: new(m.transfer)})
}
