package githistory

import (
	"context"
	"os"
	"slices"
	"strings"
)

// withhold takes every version of the omitted files out of the history. Commits keep their ids, and the repository becomes a
// partial clone of a remote that does not exist, so a command that needs such a file fails. A stand-in for the content
// would let it go on, but could be checked out and committed in the file's place.
func (e *Export) withhold(ctx context.Context, omitted func(path string) bool) error {
	secret, err := e.blobsAt(ctx, omitted)
	if err != nil || len(secret) == 0 {
		return err
	}
	promise, err := e.treeOf(ctx, secret)
	if err != nil {
		return err
	}
	listed, err := e.git.given(negated(e.known), "\n").text(ctx, "rev-list", "--objects", "--stdin", "--all", "--indexed-objects", "--missing=allow-any")
	if err != nil {
		return err
	}
	objects := slices.DeleteFunc(append(records(listed, "\n"), promise), func(line string) bool {
		id, _, _ := strings.Cut(line, " ")
		return secret[id]
	})
	e.partial = true
	if err := e.repack(ctx, objects); err != nil {
		return err
	}
	e.notes = append(e.notes,
		"the git history lacks the files that .spaceignore leaves out, so git commands that read them fail in the sandbox")
	return e.git.run(ctx, "config", "extensions.partialClone", withheldRemote)
}

const withheldRemote = "files-withheld-by-spaceignore"

// treeOf makes a tree of the blobs. Git accepts the lack of an object only if a packed one refers to it, and for content
// that is only staged there is no other.
func (e *Export) treeOf(ctx context.Context, blobs map[string]bool) (string, error) {
	var entries []string
	for id := range blobs {
		entries = append(entries, "100644 blob "+id+"\t"+id)
	}
	return e.git.given(entries, "\n").text(ctx, "mktree", "--missing")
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
