package client

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"example.com/space/engine"
	"example.com/space/engine/client/internal/contextdir"
)

func (c *Client) sendContext(ctx context.Context, target uploadTarget, folder ContextFolder, sources []string, report reporter) error {
	limits := contextdir.Limits{Files: engine.MaxContextFiles, Bytes: engine.MaxContextBytes}
	dir, err := contextdir.Open(ctx, folder.Dir, sources, folder.Ignore, limits)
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
	missing, err := c.uploadListing(ctx, target, dir.Entries)
	if err != nil {
		return err
	}
	files := dir.Holding(missing.Digests)
	var size int64
	for _, file := range files {
		size += file.Size
	}
	if len(files) > 0 {
		pack := func(w, meter io.Writer) error { return dir.Pack(ctx, w, meter, files) }
		if err := c.sendContent(ctx, target, engine.Transfer{Name: "context", Total: size}, report, pack); err != nil {
			return err
		}
	}
	total := 0
	for _, entry := range dir.Entries {
		if entry.Type == engine.FileRegular {
			total++
		}
	}
	report.noticef("%s: sent %d of %d files (%s).", strings.TrimSpace("Context "+string(target.context)), len(files), total, humanize.IBytes(uint64(size)))
	return nil
}

// sendContent uploads the tar that pack writes. pack copies the files' bytes alone to meter.
func (c *Client) sendContent(ctx context.Context, target uploadTarget, transfer engine.Transfer, report reporter, pack func(w, meter io.Writer) error) error {
	sent := &meter{report: report, transfer: transfer}
	err := pipe(ctx, func(w io.Writer) error {
		buffered := bufio.NewWriterSize(w, 256<<10)
		if err := pack(buffered, sent); err != nil {
			return err
		}
		return buffered.Flush()
	}, func(r io.Reader) error {
		_, err := c.upload(ctx, target, "content", "application/x-tar", r)
		return err
	})
	sent.stop(err == nil)
	return err
}

func (c *Client) sendCache(ctx context.Context, target uploadTarget, cache CacheSource, report reporter) error {
	sizes := map[engine.Digest]int64{}
	var entries []engine.ContextEntry
	for i, file := range append([]engine.Blob{cache.Index}, cache.Layers...) {
		entries = append(entries, engine.ContextEntry{Path: strconv.Itoa(i), Type: engine.FileRegular, Size: file.Size, Digest: file.Digest})
		sizes[file.Digest] = file.Size
	}
	entries[0].Path = engine.CacheIndexFile
	missing, err := c.uploadListing(ctx, target, entries)
	if err != nil || len(missing.Digests) == 0 {
		return err
	}
	transfer := engine.Transfer{Name: "cache"}
	for _, digest := range missing.Digests {
		transfer.Total += sizes[digest]
	}
	return c.sendContent(ctx, target, transfer, report, func(w, meter io.Writer) error {
		archive := tar.NewWriter(w)
		for _, digest := range missing.Digests {
			content, err := cache.Open(engine.Blob{Digest: digest, Size: sizes[digest]})
			if err != nil {
				return err
			}
			if err = archive.WriteHeader(&tar.Header{Name: string(digest), Size: sizes[digest], Mode: 0o644}); err == nil {
				_, err = io.Copy(io.MultiWriter(archive, meter), content)
			}
			if err := errors.Join(err, content.Close()); err != nil {
				return err
			}
		}
		return archive.Close()
	})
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
