package build

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/tree/compressed"
	"example.com/space/engine/internal/workerapi"
)

// Upload implements workerapi.Builder.
func (s *Service) Upload(_ context.Context, target workerapi.UploadTarget, content io.Reader) (engine.MissingContent, error) {
	b, err := s.find(target.Build)
	if err != nil {
		return engine.MissingContent{}, err
	}
	if b != nil {
		b.input.Lock()
		defer b.input.Unlock()
	}
	if b == nil || isClosed(b.started) || b.ctx.Err() != nil {
		return engine.MissingContent{}, engine.Errorf(engine.CodeConflict,
			"build %s has started or ended, and takes no more uploads", target.Build)
	}
	switch err := b.receive(target, b.guard(content)); {
	case b.ctx.Err() != nil:
		<-b.cleared
		os.RemoveAll(b.dir) // the upload may have created files after the build was cleared
		return engine.MissingContent{}, engine.Errorf(engine.CodeConflict, "the upload was cut off: %v", context.Cause(b.ctx))
	case isDiskFull(err):
		return engine.MissingContent{}, errDiskFull
	case err != nil:
		return engine.MissingContent{}, err
	}
	missing := engine.MissingContent{Digests: []engine.Digest{}}
	if listing := b.listings[target.Context]; listing != nil {
		missing.Digests = slices.AppendSeq(missing.Digests, maps.Keys(listing.missing))
		slices.Sort(missing.Digests)
	}
	return missing, nil
}

func (b *build) receive(target workerapi.UploadTarget, content io.Reader) error {
	request, kind, name := b.spec.Request, target.Kind, target.Context
	image, declared := request.Contexts[name]
	switch {
	case name != engine.MainContext && !name.IsCache() && (!declared || image != ""):
		return invalid("this build has no context %.200q to upload", name)
	case b.listings[name] == nil && len(b.listings) > engine.MaxBuildContexts:
		return invalid("a build takes at most %d named contexts and caches", engine.MaxBuildContexts)
	case kind == workerapi.UploadArchive && request.Archive:
		return b.receiveArchive(content)
	case kind == workerapi.UploadListing && request.Dockerfile != "":
		return b.receiveListing(name, content)
	case kind == workerapi.UploadContent && request.Dockerfile != "":
		return b.receiveContent(b.listings[name], content)
	case kind == workerapi.UploadContext && request.Dockerfile != "":
		return b.receiveContext(name, content)
	default:
		return invalid("this build takes no %.20s: a context goes with a dockerfile, and an archive must be announced", kind)
	}
}

func (b *build) receiveArchive(content io.Reader) error {
	file, err := os.OpenFile(b.path(archiveFile), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	size, err := io.Copy(file, io.LimitReader(content, engine.MaxImageBytes+1))
	if size > engine.MaxImageBytes {
		err = invalid("the archive is over the limit of %d GiB", engine.MaxImageBytes>>30)
	}
	err = cmp.Or(err, file.Close())
	if b.hasArchive = err == nil; err != nil {
		os.Remove(file.Name())
	}
	return uploadError("archive", err)
}

func (b *build) receiveListing(name engine.ContextName, content io.Reader) error {
	l, lines := newListing(), bufio.NewScanner(content)
	for number := 1; lines.Scan(); number++ {
		line := bytes.TrimSpace(lines.Bytes())
		if len(line) == 0 {
			continue
		}
		var entry engine.ContextEntry
		if err := json.Unmarshal(line, &entry); err != nil {
			return cmp.Or(uploadError("listing", lines.Err()), invalid("line %d of the context's listing is malformed: %v", number, err))
		}
		if err := l.add(entry); err != nil {
			return err
		}
	}
	if err := lines.Err(); err != nil {
		return uploadError("listing", err)
	}
	b.service.evicting.RLock()
	defer b.service.evicting.RUnlock()
	for digest, size := range l.sizes {
		if !b.cache.content().claim(digest, size) {
			l.missing[digest] = true
		}
	}
	b.listings[name] = l
	return nil
}

// receiveContent keeps the complete files of an interrupted upload, so that the next attempt sends less.
func (b *build) receiveContent(l *listing, content io.Reader) error {
	if l == nil {
		return engine.Errorf(engine.CodeFailedPrecondition, "the build has no listing yet: upload it before the content")
	}
	files, err := b.cache.content().newBatch(b.path(stagedDir))
	if err != nil {
		return err
	}
	defer files.discard()
	readErr := eachEntry(content, func(header *tar.Header, body io.Reader) error {
		digest := engine.Digest(header.Name)
		size, listed := l.sizes[digest]
		switch {
		case !listed || header.Typeflag != tar.TypeReg:
			return invalid("the content's entry %.100q is not a file named by a digest of the listing", header.Name)
		case !l.missing[digest] || files.staged[digest] != "":
			return nil
		}
		_, err := files.add(b.guard(blob.Verified(body, digest, size)))
		return err
	})
	if err := b.commit(files); err != nil {
		return err
	}
	for digest := range files.staged {
		delete(l.missing, digest)
	}
	return uploadError("content", readErr)
}

func (b *build) receiveContext(name engine.ContextName, content io.Reader) error {
	plain, err := compressed.Decompress(content)
	if err != nil {
		return uploadError("context", err)
	}
	defer plain.Close()
	files, err := b.cache.content().newBatch(b.path(stagedDir))
	if err != nil {
		return err
	}
	defer files.discard()
	l := newListing()
	err = eachEntry(plain, func(header *tar.Header, body io.Reader) error { return l.addFromTar(header, b.guard(body), files) })
	if err != nil {
		return uploadError("context", err)
	}
	if err := b.commit(files); err != nil {
		return err
	}
	b.listings[name], b.hasContextTar = l, b.hasContextTar || name == engine.MainContext
	return nil
}

func (b *build) commit(files *batch) error {
	b.service.evicting.RLock()
	defer b.service.evicting.RUnlock()
	return files.commit()
}

func (l *listing) addFromTar(header *tar.Header, body io.Reader, files *batch) (err error) {
	entry := engine.ContextEntry{
		Path: pathInTar(header.Name), Type: engine.FileOther, Mode: uint32(header.Mode & 0o7777),
		ModTime: header.ModTime,
	}
	switch header.Typeflag {
	case tar.TypeXGlobalHeader: // as from git archive
		return nil
	case tar.TypeDir:
		entry.Type = engine.FileDirectory
	case tar.TypeSymlink:
		entry.Type, entry.Link = engine.FileSymlink, header.Linkname
	case tar.TypeLink:
		other, err := l.root.resolve(pathInTar(header.Linkname), false)
		if err != nil || other.Type != engine.FileRegular {
			return invalid("the context's %.200q is a hard link to %.200q, which is not a file before it", header.Name, header.Linkname)
		}
		entry.Type, entry.Size, entry.Digest = engine.FileRegular, other.Size, other.Digest
	case tar.TypeReg, tar.TypeGNUSparse:
		if err := l.checkSize(header.Size); err != nil {
			return err
		}
		entry.Type, entry.Size = engine.FileRegular, header.Size
		if entry.Digest, err = files.add(body); err != nil {
			return err
		}
	}
	return l.add(entry)
}

func pathInTar(name string) string {
	if name == "./" {
		return "."
	}
	return strings.TrimSuffix(strings.TrimPrefix(name, "./"), "/")
}

func eachEntry(archive io.Reader, visit func(*tar.Header, io.Reader) error) error {
	entries := tar.NewReader(archive)
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = visit(header, entries)
		}
		if err != nil {
			return err
		}
	}
}

// uploadError reports err as an invalid request, unless it already has a code or comes from the worker's own files.
func uploadError(what string, err error) error {
	if _, ours := errors.AsType[*fs.PathError](err); ours || engine.CodeOf(err) != engine.CodeInternal {
		return err
	}
	return invalid("the uploaded %s is malformed or cut short: %v", what, err)
}

// guard returns a reader that resets the idle timeout. It fails once the build has ended or the disk is down to its
// reserve.
func (b *build) guard(content io.Reader) io.Reader { return &guardedReader{build: b, content: content} }

type guardedReader struct {
	build     *build
	content   io.Reader
	unchecked int
}

func (g *guardedReader) Read(p []byte) (int, error) {
	const checkEvery = 1 << 20
	if err := g.build.ctx.Err(); err != nil {
		return 0, err
	}
	if g.unchecked >= checkEvery {
		if err := g.build.checkDisk(); err != nil {
			return 0, err
		}
		g.unchecked = 0
	}
	g.build.idle.Reset(idleTimeout)
	n, err := g.content.Read(p)
	g.unchecked += n
	return n, err
}
