package buildvm

import (
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"

	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/internal/tree"
	"example.com/space/engine/internal/tree/compressed"
	"example.com/space/engine/internal/worker/provision"
)

// ApplyLayer applies an uncompressed OCI layer, or a rootfs tar. It reads the layer to its end.
func (f *BuildVM) ApplyLayer(ctx context.Context, layer io.Reader) error {
	return f.send(ctx,
		func(w io.Writer) error { _, err := io.Copy(w, layer); return err },
		func(stream io.Reader) error { return f.guest.ApplyLayer(ctx, stream) })
}

// CopyFiles is a COPY or an ADD from a context.
func (f *BuildVM) CopyFiles(ctx context.Context, from fs.FS, c tree.Copy) error {
	return f.send(ctx,
		func(w io.Writer) error { return tree.Pack(w, from, c, compressed.Decompress) },
		func(packed io.Reader) error { return f.guest.PlaceFiles(ctx, c, packed) })
}

// CopyFromDisk is a COPY from one of Spec.Sources.
func (f *BuildVM) CopyFromDisk(ctx context.Context, source int, c tree.Copy) error {
	drive, err := f.spec.sourceDrive(source)
	if err != nil {
		return err
	}
	return f.explain(ctx, f.guest.CopyFromDrive(ctx, drive, c))
}

// MakeDir is a WORKDIR: the folders that it makes belong to owner.
func (f *BuildVM) MakeDir(ctx context.Context, path, owner string) error {
	return f.explain(ctx, f.guest.MakeWorkdir(ctx, path, owner))
}

// Export returns a tar of the stage, after it has taken the engine's CAs and mirrors out of the stage.
func (f *BuildVM) Export(ctx context.Context) (io.ReadCloser, error) {
	f.provided = nil
	if err := provision.Undo(ctx, f.guest.In(guestapi.StageRoot)); err != nil {
		return nil, f.explain(ctx, err)
	}
	archive, err := f.guest.ExportStage(ctx)
	return archive, f.explain(ctx, err)
}

// send streams what produce writes to a call, in large frames. A failure to produce is reported as it is.
func (f *BuildVM) send(ctx context.Context, produce func(io.Writer) error, call func(io.Reader) error) error {
	reader, writer := io.Pipe()
	produced := make(chan error, 1)
	go func() {
		buffered := bufio.NewWriterSize(writer, guestapi.MaxChunkBytes)
		err := produce(buffered)
		if err == nil {
			err = buffered.Flush()
		}
		writer.CloseWithError(err)
		produced <- err
	}()
	err := call(reader)
	reader.Close()
	if cause := <-produced; cause != nil && errors.Is(err, cause) {
		return cause
	}
	return f.explain(ctx, err)
}
