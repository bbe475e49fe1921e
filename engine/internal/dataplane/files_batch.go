package dataplane

import (
	"context"
	"io"
	"net/http"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
)

func batchEndpoints() []endpoint {
	const body = "The body is paths below the folder, separated by NULs. "
	paths := content{mediaType: bytesType}
	return []endpoint{{
		id: "scanFolders", method: http.MethodPost, path: filesPath + "/scan", serve: onFile(fileCall.scan),
		summary: "Describe the entries of many folders",
		doc: body + `Each entry is "MODE SIZE INODE MTIME CTIME PATH" and a NUL, in hexadecimal. ` +
			`CTIME is 0 for a file that has only just changed.`,
		params: fileParams(), request: paths, reply: content{mediaType: bytesType},
	}, {
		id: "gatherFiles", method: http.MethodPost, path: filesPath + "/gather", serve: onFile(fileCall.gather),
		summary: "Download many files and links as a tar", doc: body + "Folders and missing files are skipped.",
		params: fileParams(), request: paths, reply: content{mediaType: tarType},
	}, {
		id: "pruneFiles", method: http.MethodPost, path: filesPath + "/prune", serve: onFile(fileCall.prune),
		summary: "Remove many files and empty folders", doc: body + "Missing files, and folders that are not empty, are skipped.",
		params: fileParams(), request: paths, reply: jsonOf[dataPlaneOK](),
	}}
}

func (c fileCall) scan() error { return c.downloadBatch(c.guest.Scan, bytesType) }

func (c fileCall) gather() error { return c.downloadBatch(c.guest.Gather, tarType) }

func (c fileCall) prune() error {
	paths, err := c.paths()
	if err != nil {
		return err
	}
	return c.reply(dataPlaneOK{OK: true}, c.guest.Prune(c.ctx, c.target, paths))
}

func (c fileCall) downloadBatch(open func(context.Context, guestapi.FileTarget, []byte) (io.ReadCloser, error), contentType string) error {
	paths, err := c.paths()
	if err != nil {
		return err
	}
	return c.download(func(ctx context.Context, target guestapi.FileTarget) (io.ReadCloser, error) {
		return open(ctx, target, paths)
	}, contentType)
}

func (c fileCall) paths() ([]byte, error) {
	paths, err := io.ReadAll(io.LimitReader(requestBody{c.r.Body}, guestapi.MaxBatchBytes))
	if len(paths) == guestapi.MaxBatchBytes {
		return nil, engine.Errorf(engine.CodeInvalidRequest,
			"the paths take %d MiB or more: send them in several requests", guestapi.MaxBatchBytes>>20)
	}
	return paths, err
}
