package provision

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
)

const largestFile = 8 << 20

// guest wraps the agent's client. An error from an unusual image only skips one setting, but a lost connection is
// recorded and fails the provisioning.
type guest struct {
	client *guestapi.Client
	lost   error
}

func asRoot(path string) guestapi.FileTarget {
	return guestapi.FileTarget{Path: path, User: "0", Journal: foldersPath}
}

func (g *guest) check(ctx context.Context, err error) error {
	if err != nil && g.lost == nil && (ctx.Err() != nil || engine.CodeOf(err) == engine.CodeServiceUnavailable) {
		g.lost = err
	}
	return err
}

func missing(err error) bool { return err != nil && engine.CodeOf(err) == engine.CodeNotFound }

func (g *guest) read(ctx context.Context, path string) ([]byte, error) {
	file, err := g.client.ReadFile(ctx, asRoot(path))
	if err != nil {
		return nil, g.check(ctx, err)
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, largestFile+1))
	if len(content) > largestFile {
		return nil, fmt.Errorf("%s is larger than %d bytes", path, largestFile)
	}
	return content, g.check(ctx, err)
}

// write leaves a file's mode as it was.
func (g *guest) write(ctx context.Context, target guestapi.FileTarget, content []byte) error {
	_, err := g.client.WriteFile(ctx, target, 0, bytes.NewReader(content))
	return g.check(ctx, err)
}

// remove removes files, links and empty folders in order, as far as it can.
func (g *guest) remove(ctx context.Context, paths ...string) {
	var relative []byte
	for _, name := range paths {
		relative = append(append(relative, strings.TrimPrefix(name, "/")...), 0)
	}
	_ = g.check(ctx, g.client.Prune(ctx, asRoot("/"), relative))
}

// entry is a file or a symbolic link.
type entry struct {
	name, linkTo string
	content      []byte
}

// writeAll writes entries into a folder in one call.
func (g *guest) writeAll(ctx context.Context, dir string, entries []entry) error {
	var archive bytes.Buffer
	packer := tar.NewWriter(&archive)
	for _, e := range entries {
		header := &tar.Header{Name: e.name, Linkname: e.linkTo, Mode: 0o644, Size: int64(len(e.content)), ModTime: time.Now()}
		if e.linkTo != "" {
			header.Typeflag = tar.TypeSymlink
		}
		if err := packer.WriteHeader(header); err != nil {
			return err
		}
		if _, err := packer.Write(e.content); err != nil {
			return err
		}
	}
	if err := packer.Close(); err != nil {
		return err
	}
	return g.check(ctx, g.client.WriteArchive(ctx, asRoot(dir), &archive))
}

// stat does not follow a link.
func (g *guest) stat(ctx context.Context, path string) (engine.FileInfo, error) {
	info, err := g.client.Stat(ctx, asRoot(path), false)
	return info, g.check(ctx, err)
}

func (g *guest) list(ctx context.Context, dir string, most int) []engine.FileInfo {
	entries, err := g.client.List(ctx, asRoot(dir), "", most)
	_ = g.check(ctx, err)
	return entries
}

// runAs runs a program, and drops its output and its exit code.
func (g *guest) runAs(ctx context.Context, user string, timeout time.Duration, command ...string) {
	_ = g.check(ctx, g.client.Run(ctx, engine.CreateCommand{Command: command, User: user, Cwd: "/", Timeout: engine.Duration(timeout)}))
}
