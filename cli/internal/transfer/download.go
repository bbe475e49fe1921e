package transfer

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"example.com/space/cli/internal/archive"
	"example.com/space/engine"
	"example.com/space/engine/lib/tarfs"
)

// Download copies a file or folder out of the sandbox.
func (c Copier) Download(ctx context.Context, source, dest string) error {
	resolved, info, err := c.resolve(ctx, source, c.FollowLink)
	if err != nil {
		return err
	}
	if info.Type == engine.FileOther {
		return fmt.Errorf("%s is not a file, a folder or a link: read it with `space exec`", source)
	}
	kind, err := localKind(dest, info.Type == engine.FileSymlink)
	if err != nil {
		return err
	}
	target := archive.Target{From: archive.RootName(resolved)}
	target.Folder, target.To, err = archive.Place(
		archive.End{Path: source, Kind: kindOf(info.Type == engine.FileDirectory)}, archive.End{Path: dest, Kind: kind})
	if err != nil {
		return err
	}
	if _, err := os.Stat(target.Folder); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("there is no folder %s: create it first", target.Folder)
	}
	return c.copyOut(ctx, resolved, func(entries io.Reader) error { return archive.Unpack(entries, target, c.note) })
}

// DownloadTar writes a tar of a file or folder of the sandbox, as the guest made it.
func (c Copier) DownloadTar(ctx context.Context, source string, to io.Writer) error {
	resolved, _, err := c.resolve(ctx, source, c.FollowLink)
	if err != nil {
		return err
	}
	return c.copyOut(ctx, resolved, func(entries io.Reader) error {
		// The archive is parsed only to find its end.
		out := bufio.NewWriterSize(to, bufferBytes)
		for headers := tar.NewReader(io.TeeReader(entries, out)); ; {
			if _, err := headers.Next(); errors.Is(err, io.EOF) {
				return out.Flush()
			} else if err != nil {
				return tarfs.ExplainFormat(err)
			}
		}
	})
}

const bufferBytes = 256 << 10

// copyOut hands an archive to take, which reads it to its end and no further, and then tells what was left out of it.
func (c Copier) copyOut(ctx context.Context, source string, take func(io.Reader) error) error {
	if archive.RootName(source) == archive.Contents && !strings.HasSuffix(source, "/.") {
		source = strings.TrimRight(source, "/") + "/."
	}
	body, err := c.Files.CopyOut(ctx, source)
	if err != nil {
		return err
	}
	defer body.Close()
	stream := bufio.NewReaderSize(body, bufferBytes)
	if err := take(stream); err != nil {
		return err
	}
	report, err := tarfs.ReadReport(stream)
	if err == nil {
		c.tell(report, "hard links, holes of sparse files, extended attributes, named pipes, "+
			"fractions of seconds, and contents of files in /proc")
	}
	return err
}

// resolve describes a path in the sandbox. With follow, or if only a folder can be meant, it follows a last link.
func (c Copier) resolve(ctx context.Context, name string, follow bool) (string, engine.FileInfo, error) {
	const maxLinks = 40
	if archive.RootName(name) == archive.Contents {
		info, err := c.Files.Stat(ctx, name, true)
		if err == nil && info.Type != engine.FileDirectory {
			err = fmt.Errorf("%s is not a folder", name)
		}
		return name, info, err
	}
	follow = follow || archive.NamesFolder(name)
	for range maxLinks {
		if trimmed := strings.TrimRight(name, "/"); trimmed != "" {
			name = trimmed
		}
		info, err := c.Files.Stat(ctx, name, false)
		if err != nil || !follow || info.Type != engine.FileSymlink {
			return name, info, err
		}
		if folder, _ := path.Split(name); path.IsAbs(info.LinkTarget) {
			name = info.LinkTarget
		} else {
			name = folder + info.LinkTarget
		}
	}
	return "", engine.FileInfo{}, fmt.Errorf("%s is a loop of links", name)
}

// localKind does not follow a link unless dest says so, since an earlier copy from a guest may have put it there.
func localKind(dest string, sourceIsLink bool) (archive.Kind, error) {
	info, err := os.Lstat(dest)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return archive.Missing, nil
	case err != nil:
		return archive.Missing, err
	case !copyable(info):
		return archive.Missing, fmt.Errorf("%s is not a file or a folder: to stream a file, use `space exec SANDBOX -- cat FILE`", dest)
	case info.Mode().Type() == fs.ModeSymlink:
		if target, err := os.Stat(dest); !sourceIsLink || err == nil && target.IsDir() {
			return archive.Missing, fmt.Errorf("%s is a link: name what it leads to, or write %s/ if that is a folder", dest, dest)
		}
	}
	return kindOf(info.IsDir()), nil
}
