package githistory

import (
	"context"
	"maps"
	"os"
	"slices"
	"strings"
)

// placeholder is what git in the sandbox shows in place of a file that is withheld.
const placeholder = "This file is left out of the sandbox by .spaceignore.\n"

// withhold takes every version of the omitted files out of the history. Commits keep their ids, and a replace ref leads
// from each missing blob to a placeholder, so that `git show` and `git checkout` work.
//
// Git commits a tree with a missing blob only in a partial clone, so the repository names a remote that does not exist.
// Its pack is not marked as that remote's, since git would then give up when the remote fails, and not use the placeholder.
func (e *Export) withhold(ctx context.Context, omitted func(path string) bool) error {
	secret, err := e.blobsAt(ctx, omitted)
	if err != nil || len(secret) == 0 {
		return err
	}
	stand, err := e.git.reading(strings.NewReader(placeholder)).text(ctx, "hash-object", "-w", "--stdin")
	if err != nil {
		return err
	}
	delete(secret, stand)
	listed, err := e.git.text(ctx, "rev-list", "--objects", "--all", "--indexed-objects", "--missing=allow-any")
	if err != nil {
		return err
	}
	objects := slices.DeleteFunc(append(records(listed, "\n"), stand), func(line string) bool {
		id, _, _ := strings.Cut(line, " ")
		return secret[id]
	})
	if err := e.repack(ctx, objects); err != nil {
		return err
	}
	refs, err := os.ReadFile(e.path("packed-refs"))
	if err != nil {
		return err
	}
	for _, id := range slices.Sorted(maps.Keys(secret)) {
		refs = append(refs, stand+" refs/replace/"+id+"\n"...)
	}
	if err := e.write("packed-refs", string(refs)); err != nil {
		return err
	}
	e.notes = append(e.notes, "git in the sandbox has a placeholder for each version of the tracked files that .spaceignore leaves out")
	if err := e.git.run(ctx, "config", "gc.auto", "0"); err != nil { // it would fail for the missing blobs
		return err
	}
	return e.git.run(ctx, "config", "extensions.partialClone", "files-withheld-by-spaceignore")
}

// repack replaces the pack with one of just these objects.
func (e *Export) repack(ctx context.Context, objects []string) error {
	if err := os.RemoveAll(e.path("objects", "pack")); err != nil {
		return err
	}
	if err := os.Mkdir(e.path("objects", "pack"), 0o755); err != nil {
		return err
	}
	return e.pack(ctx, e.git.given(objects, "\n"))
}

// blobsAt finds the contents that an omitted path has in any commit or in the index. It leaves out those that the sandbox
// gets anyway, as another tracked file.
func (e *Export) blobsAt(ctx context.Context, omitted func(path string) bool) (map[string]bool, error) {
	commits, err := e.git.text(ctx, "rev-list", "--all")
	if err != nil {
		return nil, err
	}
	// With -c a merge lists only what differs from all its parents, and each of those is looked at itself.
	changes, err := e.git.given(records(commits, "\n"), "\n").
		text(ctx, "diff-tree", "--stdin", "-r", "-c", "--root", "--raw", "--no-abbrev", "--no-renames", "--no-commit-id", "-z")
	if err != nil {
		return nil, err
	}
	blobs := map[string]bool{}
	for change := range slices.Chunk(records(changes, "\x00"), 2) {
		// The mode of each parent and of the commit, then their ids, and a status.
		facts := strings.Split(strings.TrimLeft(change[0], ":"), " ")
		if last := len(facts) - 1; len(change) == 2 && last >= 4 && isBlob(facts[last/2-1]) && omitted(change[1]) {
			blobs[facts[last-1]] = true
		}
	}
	index, err := e.git.text(ctx, "ls-files", "--stage", "-z")
	var public []string
	for _, entry := range records(index, "\x00") {
		facts, path, _ := strings.Cut(entry, "\t")
		switch fields := strings.Split(facts, " "); { // mode, id and stage
		case !isBlob(fields[0]):
		case omitted(path):
			blobs[fields[1]] = true
		default:
			public = append(public, fields[1])
		}
	}
	for _, id := range public {
		delete(blobs, id)
	}
	return blobs, err
}

// isBlob reports whether a mode is that of a file or a link.
func isBlob(mode string) bool { return strings.HasPrefix(mode, "10") || strings.HasPrefix(mode, "12") }
