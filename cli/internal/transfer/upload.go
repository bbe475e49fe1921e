// Package transfer copies files between this machine and a sandbox, by the rules of `docker cp`.
package transfer

import (
	"bufio"
	"compress/bzip2"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"example.com/space/cli/internal/archive"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

// Copier copies to and from one sandbox.
type Copier struct {
	Files *client.Files
	// FollowLink copies what a source that is a link leads to.
	FollowLink bool
	// Skipped is told of each device, pipe or socket that is left out.
	Skipped func(name string)
}

// Upload copies a local file or folder into the sandbox.
func (c Copier) Upload(ctx context.Context, source, dest string) (err error) {
	resolved := source
	if c.FollowLink {
		if resolved, err = filepath.EvalSymlinks(source); err != nil {
			return err
		}
	}
	info, err := os.Lstat(resolved)
	if err != nil {
		return err
	}
	if !copyable(info) {
		return fmt.Errorf("%s is not a file, a folder or a link: pipe it to `space exec -i`", source)
	}
	folder, name, err := c.placeInSandbox(ctx, archive.End{Path: source, Kind: kindOf(info.IsDir())}, dest)
	if err != nil {
		return err
	}
	packed, packer := io.Pipe()
	defer packed.Close()
	go func() {
		buffered := bufio.NewWriterSize(packer, 256<<10)
		err := archive.Pack(buffered, resolved, name, c.Skipped)
		if err == nil {
			err = buffered.Flush()
		}
		packer.CloseWithError(err)
	}()
	return c.Files.WriteArchive(ctx, folder, packed)
}

func (c Copier) placeInSandbox(ctx context.Context, source archive.End, dest string) (folder, name string, err error) {
	kind, err := c.remoteKind(ctx, dest)
	if err != nil {
		return "", "", err
	}
	if kind == archive.File { // a link there leads to the file to replace
		if dest, _, err = c.resolve(ctx, dest, true); err != nil {
			return "", "", err
		}
	}
	folder, name, err = archive.Place(source, archive.End{Path: dest, Kind: kind})
	if err == nil && kind == archive.Missing {
		err = c.requireFolder(ctx, folder)
	}
	return folder, name, err
}

// UploadTar unpacks a tar, which may be compressed with gzip or bzip2, into a folder of the sandbox.
func (c Copier) UploadTar(ctx context.Context, tar io.Reader, folder string) (err error) {
	if err := c.requireFolder(ctx, folder); err != nil {
		return err
	}
	buffered := bufio.NewReader(tar)
	start, _ := buffered.Peek(10) // a failure comes again with the next read
	switch tar = buffered; {
	case strings.HasPrefix(string(start), "\x1f\x8b"):
		if tar, err = gzip.NewReader(buffered); err != nil {
			return err
		}
	case strings.HasPrefix(string(start), "BZh") && strings.HasSuffix(string(start), "1AY&SY"):
		tar = bzip2.NewReader(buffered)
	}
	return c.Files.WriteArchive(ctx, folder, tar)
}

func (c Copier) requireFolder(ctx context.Context, folder string) error {
	kind, err := c.remoteKind(ctx, folder)
	if err == nil && kind != archive.Folder {
		err = fmt.Errorf("the sandbox has no folder %s: create it with `space exec SANDBOX -- mkdir -p DIR`", folder)
	}
	return err
}

func (c Copier) remoteKind(ctx context.Context, path string) (archive.Kind, error) {
	info, err := c.Files.Stat(ctx, path, true)
	if engine.CodeOf(err) == engine.CodeNotFound {
		return archive.Missing, nil
	}
	return kindOf(info.Type == engine.FileDirectory), err
}

func kindOf(isFolder bool) archive.Kind {
	if isFolder {
		return archive.Folder
	}
	return archive.File
}

func copyable(info os.FileInfo) bool {
	return info.Mode().Type()&^(os.ModeDir|os.ModeSymlink) == 0
}
