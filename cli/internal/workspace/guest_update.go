package workspace

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/lib/swap"
)

func (g guestSide) update(ctx context.Context, steps []Change, contents *store) (done int, err error) {
	var updated engine.FilesUpdated
	send := func(archive io.Reader) (err error) {
		updated, err = g.files.Update(ctx, g.root, archive)
		return err
	}
	err = StreamTar(send, func(archive *tar.Writer) error {
		for _, step := range steps {
			if err := packStep(archive, step, contents); err != nil {
				return err
			}
		}
		return nil
	})
	// An agent that lacks Update and a full disk give the same code. Only the former also refuses an empty update.
	if code := engine.CodeOf(err); code == engine.CodeFailedPrecondition &&
		engine.CodeOf(send(strings.NewReader(""))) == code {
		return g.checkAndOverwrite(ctx, steps, contents)
	}
	switch {
	case err != nil:
		return 0, err
	case updated.Conflict == "" && updated.Done == len(steps):
		return updated.Done, nil
	case updated.Conflict == "" || updated.Done < 0 || updated.Done >= len(steps):
		return 0, errors.New("the sandbox's answer does not match what it was sent")
	default:
		return updated.Done, swap.Conflict(updated.Conflict)
	}
}

func packStep(archive *tar.Writer, step Change, contents *store) error {
	header := &tar.Header{Name: step.Path, PAXRecords: map[string]string{engine.ExpectRecord: string(step.Old.fileVersion())}}
	if step.New.Kind != Absent {
		return pack(archive, header, step.New, contents)
	}
	header.PAXRecords[engine.RemoveRecord] = "true"
	return archive.WriteHeader(header)
}

// overwrite sets modification times to now, as update does, so that make rebuilds what depends on the files.
func (g guestSide) overwrite(ctx context.Context, steps []Change, contents *store) (done int, err error) {
	done = len(steps)
	if first := slices.IndexFunc(steps, func(step Change) bool { return step.New.Kind != Absent }); first >= 0 {
		done = first
	}
	if done > 0 {
		if err := g.files.Prune(ctx, g.root, pathsOf(steps[:done])); err != nil {
			return 0, err
		}
	}
	if done == len(steps) {
		return done, nil
	}
	err = g.upload(ctx, func(archive *tar.Writer) error {
		for _, step := range steps[done:] {
			if err := pack(archive, &tar.Header{Name: step.Path, ModTime: time.Now(), Format: tar.FormatPAX}, step.New, contents); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return done, err
	}
	return len(steps), nil
}

// checkAndOverwrite updates a sandbox that was saved by an earlier release, whose agent has no Update operation. It
// rereads each small batch of files just before writing it, which is the smallest race that this agent allows.
func (g guestSide) checkAndOverwrite(ctx context.Context, steps []Change, contents *store) (done int, err error) {
	for done < len(steps) {
		batch := firstBatch(steps[done:])
		unchanged, conflict, err := g.countUnchanged(ctx, batch)
		if err != nil {
			return done, err
		}
		written, err := g.overwrite(ctx, batch[:unchanged], contents)
		if done += written; err != nil {
			return done, err
		}
		if conflict != "" {
			return done, conflict
		}
	}
	return done, nil
}

// firstBatch returns at least one step. It never mixes removals with writes, which may depend on them.
func firstBatch(steps []Change) []Change {
	const maxBytes, stepBytes = 1 << 20, 4 << 10
	var size int64
	for i, step := range steps {
		size += step.Old.Size + step.New.Size + stepBytes
		if i > 0 && (size > maxBytes || (step.New.Kind == Absent) != (steps[0].New.Kind == Absent)) {
			return steps[:i]
		}
	}
	return steps
}

// countUnchanged returns how many steps still find their old version, and what has happened to the path of the next.
func (g guestSide) countUnchanged(ctx context.Context, steps []Change) (int, swap.Conflict, error) {
	paths, found := pathsOf(steps), make([]Version, len(steps))
	err := g.gather(ctx, paths, func(name string, mode fs.FileMode, content io.Reader) error {
		i := slices.Index(paths, name)
		if i < 0 {
			return errNotAskedFor(name)
		}
		hash := sha256.New()
		_, err := io.Copy(hash, io.LimitReader(content, steps[i].Old.Size+1))
		found[i] = Version{Kind: kindOf(mode), Digest: digest(hash.Sum(nil))}
		return err
	})
	for i, step := range steps {
		if now := found[i]; !now.same(step.Old) && !now.same(step.New) {
			return i, swap.Conflict(Change{Old: step.Old, New: now}.Status()), err
		}
	}
	return len(steps), "", err
}
