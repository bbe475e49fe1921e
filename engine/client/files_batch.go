package client

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"example.com/space/engine"
)

// Scan describes the entries of many folders in one request, folder by folder. The folders are relative to root, which
// is itself ".". It does not recurse, and it skips missing folders.
func (f *Files) Scan(ctx context.Context, root string, folders []string, found func(engine.ScannedFile) error) error {
	body, err := f.batch(ctx, "/scan", root, folders)
	if err != nil {
		return err
	}
	defer body.Close()
	for records := bufio.NewReaderSize(body, 64<<10); ; {
		record, err := records.ReadSlice(0)
		if errors.Is(err, io.EOF) && len(record) == 0 {
			return nil
		} else if err != nil {
			return err
		}
		file, err := engine.ParseScannedFile(string(record[:len(record)-1]))
		if err != nil {
			return err
		}
		if err := found(file); err != nil {
			return err
		}
	}
}

// Gather returns a tar of the files and links at paths, which are relative to root. It skips anything else.
// The guest writes the archive: trust no name or link in it.
func (f *Files) Gather(ctx context.Context, root string, paths []string) (io.ReadCloser, error) {
	return f.batch(ctx, "/gather", root, paths)
}

// Prune removes files, links and empty folders in the order of paths, which are relative to root.
// It skips missing paths, and folders that are not empty.
func (f *Files) Prune(ctx context.Context, root string, paths []string) error {
	return discard(f.batch(ctx, "/prune", root, paths))
}

// Update writes or removes the files and links of a tar below root, in order. It stops at the first path that is not what
// its entry's [engine.ExpectRecord] says, or that is open for writing. Written files get the current time.
func (f *Files) Update(ctx context.Context, root string, archive io.Reader) (engine.FilesUpdated, error) {
	body, err := f.call(ctx, http.MethodPost, "/update", url.Values{"path": {root}}, archive)
	return decode[engine.FilesUpdated](ctx, body, err)
}

func (f *Files) batch(ctx context.Context, route, root string, paths []string) (io.ReadCloser, error) {
	return f.call(ctx, http.MethodPost, route, url.Values{"path": {root}}, strings.NewReader(strings.Join(paths, "\x00")))
}
