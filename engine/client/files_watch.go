package client

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strconv"

	"example.com/space/engine"
)

// FileWatch is a stream of the changes in a folder.
type FileWatch struct {
	ctx   context.Context
	body  io.ReadCloser
	lines *json.Decoder
}

// Watch starts to watch a folder, and with recursive also its subfolders. It returns once the watch is active.
// The watch lasts until Close or the end of ctx.
func (f *Files) Watch(ctx context.Context, path string, recursive bool) (*FileWatch, error) {
	body, err := f.call(ctx, http.MethodGet, "/watch", url.Values{"path": {path}, "recursive": {strconv.FormatBool(recursive)}}, nil)
	if err != nil {
		return nil, err
	}
	return &FileWatch{ctx: ctx, body: body, lines: json.NewDecoder(body)}, nil
}

// Next waits for a change. After an error, changes may have been missed: watch again, and list the folder.
func (w *FileWatch) Next() (engine.FileEvent, error) {
	var line struct {
		engine.FileEvent
		Error *engine.Error `json:"error"`
	}
	if err := w.lines.Decode(&line); err != nil {
		return engine.FileEvent{}, unreachable(w.ctx, err)
	}
	if line.Error != nil {
		return engine.FileEvent{}, line.Error
	}
	return line.FileEvent, nil
}

// Close ends the watch.
func (w *FileWatch) Close() error { return w.body.Close() }
