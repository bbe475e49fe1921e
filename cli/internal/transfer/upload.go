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
	"path"
	"path/filepath"
	"slices"
	"strings"

	"example.com/space/cli/internal/archive"
	"example.com/space/engine"
	"example.com/space/engine/client"
	"example.com/space/engine/lib/tarfs"
	"example.com/space/engine/lib/termtext"
)

// Copier copies to and from one sandbox.
type Copier struct {
	Files *client.Files
	// FollowLink copies what a source that is a link leads to.
	FollowLink bool
	// Notice is called for everything that is skipped. It may be called from another goroutine, but never concurrently.
	Notice func(message string)
}

func (c Copier) note(notice engine.CopyNotice) {
	c.Notice(fmt.Sprintf("%q: %s", notice.Path, termtext.Line(notice.Message)))
}

// tell reports what the sandbox's agent skipped. A sandbox saved by an earlier release keeps that release's agent,
// which sends no report and preserves less.
func (c Copier) tell(report *engine.CopyReport, lostToAnOldAgent string) {
	if report == nil {
		c.Notice("this sandbox runs an older agent, so the copy lacks any " + lostToAnOldAgent + ". `space restart` updates the agent")
		return
	}
	for _, notice := range report.Notices {
		c.note(notice)
	}
	if report.Unlisted > 0 {
		c.Notice(fmt.Sprintf("%d more things were left out", report.Unlisted))
	}
}

func (c Copier) copyIn(ctx context.Context, folder string, tar io.Reader) error {
	report, err := c.Files.CopyIn(ctx, folder, tar)
	if err == nil {
		c.tell(report, "holes of sparse files, extended attributes, named pipes, and times of links and of existing folders")
	}
	return err
}

// Upload copies a local file or folder into the sandbox.
func (c Copier) Upload(ctx context.Context, source, dest string) (err error) {
	if namesDescriptor(source) {
		return c.uploadStream(ctx, source, dest)
	}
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
		entries := tarfs.NewPacker(packer, tarfs.PackOptions{Keep: tarfs.KeepForCopy, Report: c.note})
		err := entries.AddTree(resolved, name)
		if err == nil {
			err = entries.Close()
		}
		packer.CloseWithError(err)
	}()
	return c.copyIn(ctx, folder, packed)
}

// namesDescriptor reports whether a path stands for an open file, as the shell's <(COMMAND) does.
// It looks like a link, but one that means nothing to any other process.
func namesDescriptor(source string) bool {
	return slices.ContainsFunc([]string{"/dev/stdin", "/dev/fd/*", "/proc/*/fd/*"}, func(pattern string) bool {
		matched, _ := path.Match(pattern, source)
		return matched
	})
}

// uploadStream makes a file of all that can be read from source.
func (c Copier) uploadStream(ctx context.Context, source, dest string) error {
	folder, name, err := c.placeInSandbox(ctx, archive.End{Path: source, Kind: archive.File}, dest)
	if err != nil {
		return err
	}
	stream, err := os.Open(source)
	if err != nil {
		return err
	}
	defer stream.Close()
	_, err = c.Files.Write(ctx, strings.TrimSuffix(folder, "/")+"/"+name, stream, 0)
	return err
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
	return c.copyIn(ctx, folder, tar)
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
