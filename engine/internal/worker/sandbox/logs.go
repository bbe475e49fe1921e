package sandbox

import (
	"context"
	"errors"
	"io"

	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/internal/worker/outputlog"
)

const (
	keptConsoleBytes    = 2 << 20
	keptNetworkLogBytes = 2 << 20
)

// copyConsole keeps reading when the disk is full, so that the guest is not held up.
func copyConsole(log *outputlog.Log, console io.Reader) {
	buffer := make([]byte, 4096)
	for {
		n, err := console.Read(buffer)
		if n > 0 {
			_ = log.Append(guestapi.Stdout, buffer[:n])
		}
		if err != nil {
			return
		}
	}
}

// Console returns what is kept of the serial console, and with follow also what comes later.
func (s *Sandbox) Console(ctx context.Context, follow bool) io.ReadCloser {
	return readLog(ctx, s.console, follow)
}

// NetworkLog is Console for the gateway's decisions.
func (s *Sandbox) NetworkLog(ctx context.Context, follow bool) io.ReadCloser {
	return readLog(ctx, s.networkLog, follow)
}

func (l *fileControl) endLogs() {
	l.console.End()
	l.networkLog.End()
}

// readLog returns a log's chunks as one stream, skipping those that are gone.
func readLog(ctx context.Context, log *outputlog.Log, follow bool) io.ReadCloser {
	if follow {
		return &logReader{ctx: ctx, chunks: log.Follow(0)}
	}
	return &logReader{ctx: ctx, chunks: log.Replay(0)}
}

type logReader struct {
	ctx    context.Context
	chunks *outputlog.Reader
	rest   []byte
}

func (r *logReader) Read(p []byte) (int, error) {
	for len(r.rest) == 0 {
		chunk, err := r.chunks.Next(r.ctx)
		if _, gap := errors.AsType[*outputlog.GapError](err); err != nil && !gap {
			return 0, err
		}
		r.rest = chunk.Data
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}

func (r *logReader) Close() error {
	r.chunks.Close()
	return nil
}
