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
func (v *BuildVM) ApplyLayer(ctx context.Context, layer io.Reader) error {
	return v.send(ctx,
		func(w io.Writer) error { _, err := io.Copy(w, layer); return err },
		func(stream io.Reader) error { return v.guest.ApplyLayer(ctx, stream) })
}

// CopyFiles runs a COPY or an ADD from a build context.
func (v *BuildVM) CopyFiles(ctx context.Context, from fs.FS, c tree.Copy) error {
	return v.send(ctx,
		func(w io.Writer) error { return tree.Pack(w, from, c, compressed.Decompress) },
		func(packed io.Reader) error { return v.guest.PlaceFiles(ctx, c, packed) })
}

// CopyFromDisk runs a COPY from one of Spec.Sources.
func (v *BuildVM) CopyFromDisk(ctx context.Context, source int, c tree.Copy) error {
	drive, err := v.spec.sourceDrive(source)
	if err != nil {
		return err
	}
	return v.explain(ctx, v.guest.CopyFromDrive(ctx, drive, c))
}

// MakeDir runs a WORKDIR. The folders that it creates belong to owner.
func (v *BuildVM) MakeDir(ctx context.Context, path, owner string) error {
	return v.explain(ctx, v.guest.MakeWorkdir(ctx, path, owner))
}

// Export removes the engine's CAs and mirrors from the stage, and returns the stage as a tar.
func (v *BuildVM) Export(ctx context.Context) (io.ReadCloser, error) {
	v.provided = nil
	if err := v.guest.OpenStage(ctx); err != nil { // a checkpoint leaves the stage frozen, and file calls do not thaw it
		return nil, v.explain(ctx, err)
	}
	if err := provision.Undo(ctx, v.guest.In(guestapi.StageRoot)); err != nil {
		return nil, v.explain(ctx, err)
	}
	archive, err := v.guest.ExportStage(ctx)
	return archive, v.explain(ctx, err)
}

// send streams the output of produce to a call, in large frames. An error from produce is returned unchanged.
func (v *BuildVM) send(ctx context.Context, produce func(io.Writer) error, call func(io.Reader) error) error {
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
	return v.explain(ctx, err)
}
