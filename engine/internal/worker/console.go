package worker

import (
	"context"
	"errors"
	"io"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/internal/worker/outputlog"
)

const keptConsoleBytes = 2 << 20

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

// Console implements workerapi.Worker.
func (w *Worker) Console(ctx context.Context, id engine.SandboxID, follow bool) (io.ReadCloser, error) {
	s, err := w.find(id)
	if err != nil {
		return nil, err
	}
	if follow {
		return &consoleReader{ctx: ctx, chunks: s.console.Follow(0)}, nil
	}
	return &consoleReader{ctx: ctx, chunks: s.console.Replay(0)}, nil
}

type consoleReader struct {
	ctx    context.Context
	chunks *outputlog.Reader
	rest   []byte
}

func (r *consoleReader) Read(p []byte) (int, error) {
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

func (r *consoleReader) Close() error {
	r.chunks.Close()
	return nil
}
