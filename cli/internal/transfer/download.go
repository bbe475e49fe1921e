package transfer

import (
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
	tar, err := c.openArchive(ctx, resolved)
	if err != nil {
		return err
	}
	defer tar.Close()
	return archive.Unpack(bufio.NewReaderSize(tar, 256<<10), target, c.Skipped)
}

// DownloadTar writes a tar of a file or folder of the sandbox, as the guest made it.
func (c Copier) DownloadTar(ctx context.Context, source string, to io.Writer) error {
	resolved, _, err := c.resolve(ctx, source, c.FollowLink)
	if err != nil {
		return err
	}
	tar, err := c.openArchive(ctx, resolved)
	if err != nil {
		return err
	}
	defer tar.Close()
	_, err = io.Copy(to, tar)
	return err
}

func (c Copier) openArchive(ctx context.Context, source string) (io.ReadCloser, error) {
	if archive.RootName(source) == archive.Contents && !strings.HasSuffix(source, "/.") {
		source = strings.TrimRight(source, "/") + "/."
	}
	return c.Files.OpenArchive(ctx, source)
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
