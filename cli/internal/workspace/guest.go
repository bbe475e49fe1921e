package workspace

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"example.com/space/engine"
	"example.com/space/engine/client"
)

// sandboxSide is a side that also stores the id of its baseline, as a bookmark.
type sandboxSide interface {
	side
	// overwrite writes files as update does, without checking the versions that it replaces.
	overwrite(ctx context.Context, steps []Change, contents *store) (done int, err error)
	bookmark(ctx context.Context) (string, error)
	setBookmark(ctx context.Context, baseline baselineID) error
}

// guestSide is a folder in a sandbox. The agent does the work, so the image needs no programs.
type guestSide struct {
	files *client.Files
	root  string
}

// bookmarkPath is on the sandbox's disk, so that it goes with the files through a fork and a rollback.
const bookmarkPath = "/var/lib/space/workspace-baseline"

func (g guestSide) bookmark(ctx context.Context) (string, error) {
	file, err := g.files.Open(ctx, bookmarkPath)
	if code := engine.CodeOf(err); code == engine.CodeNotFound || code == engine.CodeInvalidRequest {
		return "", nil
	} else if err != nil {
		return "", err
	}
	defer file.Close()
	name, err := io.ReadAll(io.LimitReader(file, 64))
	return string(name), err
}

func (g guestSide) setBookmark(ctx context.Context, baseline baselineID) error {
	_, err := g.files.As("0:0").Write(ctx, bookmarkPath, strings.NewReader(string(baseline)), 0o600)
	return err
}

func (g guestSide) scan(ctx context.Context, folders []string, found func(engine.ScannedFile) error) error {
	return g.files.Scan(ctx, g.root, folders, found)
}

func (g guestSide) gather(ctx context.Context, paths []string, found func(string, fs.FileMode, io.Reader) error) error {
	body, err := g.files.Gather(ctx, g.root, paths)
	if err != nil {
		return err
	}
	defer body.Close()
	for archive := tar.NewReader(body); ; {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
		case header.Typeflag == tar.TypeReg:
			err = found(header.Name, fs.FileMode(header.Mode).Perm(), archive)
		case header.Typeflag == tar.TypeSymlink && header.Linkname != "" && len(header.Linkname) <= maxPathBytes:
			err = found(header.Name, fs.ModeSymlink, strings.NewReader(header.Linkname))
		default:
			err = fmt.Errorf("%.200q is neither a file nor a link", header.Name)
		}
		if err != nil {
			return err
		}
	}
}

func (g guestSide) upload(ctx context.Context, fill func(*tar.Writer) error) error {
	return StreamTar(func(archive io.Reader) error { return g.files.WriteArchive(ctx, g.root, archive) }, fill)
}

// StreamTar hands send the tar that fill writes meanwhile.
func StreamTar(send func(io.Reader) error, fill func(*tar.Writer) error) error {
	packed, packer := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		buffered := bufio.NewWriterSize(packer, 256<<10)
		archive := tar.NewWriter(buffered)
		err := fill(archive)
		if err == nil {
			err = errors.Join(archive.Close(), buffered.Flush())
		}
		packer.CloseWithError(err)
	}()
	err := send(packed)
	_ = packed.Close()
	<-done
	return err
}

func pack(archive *tar.Writer, header *tar.Header, version Version, contents *store) error {
	if version.Kind == Link {
		target, err := contents.bytes(version)
		header.Typeflag, header.Linkname = tar.TypeSymlink, string(target)
		return errors.Join(err, archive.WriteHeader(header))
	}
	header.Typeflag, header.Mode, header.Size = tar.TypeReg, int64(version.Perm), version.Size
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err := io.CopyN(archive, contents.open(version), version.Size)
	return err
}
