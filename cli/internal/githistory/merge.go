package githistory

import (
	"context"
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// MergeText merges two versions of a text file as git does. If it is not clean, the result has conflict markers with the labels.
func MergeText(ctx context.Context, ours, base, theirs []byte, ourLabel, theirLabel string) (merged []byte, clean bool, err error) {
	dir, err := os.MkdirTemp("", "space-merge-")
	if err != nil {
		return nil, false, err
	}
	defer os.RemoveAll(dir)
	for name, content := range map[string][]byte{"ours": ours, "base": base, "theirs": theirs} {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			return nil, false, err
		}
	}
	merged, err = git{dir: dir}.with("GIT_CEILING_DIRECTORIES="+filepath.Dir(dir)).
		output(ctx, "merge-file", "--stdout", "-L", ourLabel, "-L", "base", "-L", theirLabel, "ours", "base", "theirs")
	if exit, exited := errors.AsType[*exec.ExitError](err); exited && exit.ExitCode() > 0 && exit.ExitCode() < 128 { // the number of conflicts
		return merged, false, nil
	}
	return merged, err == nil, err
}

// MergedCommit returns the newest of the sandbox's own commits that the host's HEAD includes, or "". The user has settled
// all conflicts up to that one.
func (r *Repository) MergedCommit(ctx context.Context, guest Guest) (string, error) {
	tips, sent, err := askTips(ctx, guest)
	if err != nil || len(tips) == 0 || !tips[0].isHead {
		return "", err
	}
	real, tip := r.real(tips[0].commit)
	if known, err := commitsAmong(ctx, real.git, []string{tip}); err != nil || len(known) == 0 {
		return "", err
	}
	base, err := real.git.text(ctx, "merge-base", "HEAD", tip)
	if answeredNo(err) || slices.ContainsFunc(sent, func(commit string) bool { _, id := r.real(commit); return id == base }) {
		return "", nil
	}
	return base, err
}

// FileAt returns a file of a commit from MergedCommit, with its mode as git writes it. The mode is empty if there is none.
func (r *Repository) FileAt(ctx context.Context, commit, path string) (mode string, content []byte, err error) {
	real, _ := r.real("")
	entry, err := real.git.text(ctx, "--literal-pathspecs", "ls-tree", "-z", commit, "--", r.prefix+path)
	facts := strings.Fields(entry) // mode, type, id and the path
	if err != nil || len(facts) < 3 || facts[1] != "blob" {
		return "", nil, err
	}
	content, err = real.git.output(ctx, "cat-file", "blob", facts[2])
	return facts[0], content, err
}

// Merge is how a fetched branch joins the host's HEAD.
type Merge struct {
	// Paths are those that the branch changes.
	Paths []string
	// FastForward is set if the branch only adds commits to HEAD, and none of the paths has staged changes of the user's.
	FastForward bool
	// entries are the branch's entries for the paths, as update-index reads them.
	entries []string
}

// PlanMerge looks at the commits of a branch that HEAD lacks.
func (r *Repository) PlanMerge(ctx context.Context, branch string) (merge Merge, err error) {
	real, _ := r.real("")
	tip := headsPrefix + branch
	head, err := real.commitOf(ctx, "HEAD")
	if err != nil || head == "" {
		return merge, err
	}
	base, err := real.git.text(ctx, "merge-base", head, tip)
	if answeredNo(err) { // unrelated histories
		return merge, nil
	} else if err != nil {
		return merge, err
	}
	changes, err := real.git.text(ctx, "diff-tree", "-r", "-z", "--no-renames", "--no-abbrev", base, tip)
	if err != nil {
		return merge, err
	}
	// The user's own are those that neither HEAD nor any commit of the branch has.
	staged, err := real.git.text(ctx, "diff-index", "--cached", "-z", "--no-renames", "--no-abbrev", head)
	if err != nil {
		return merge, err
	}
	own := map[string]string{}
	for change := range slices.Chunk(records(staged, "\x00"), 2) {
		own[change[1]] = strings.Fields(change[0])[3]
	}
	if len(own) > 0 {
		objects, err := real.git.text(ctx, "rev-list", "--objects", "--no-object-names", tip, "--not", head, "--")
		if err != nil {
			return merge, err
		}
		ofBranch := setOf(records(objects, "\n"))
		maps.DeleteFunc(own, func(_, id string) bool { return ofBranch[id] || strings.Trim(id, "0") == "" })
	}
	merge.FastForward = base == head
	for change := range slices.Chunk(records(changes, "\x00"), 2) {
		facts, path := strings.Fields(change[0]), change[1] // two modes, two ids and a status
		merge.FastForward = merge.FastForward && own[path] == ""
		merge.Paths, merge.entries = append(merge.Paths, strings.TrimPrefix(path, r.prefix)), append(merge.entries, facts[1]+" "+facts[3]+"\t"+path)
	}
	return merge, nil
}

// Stage prepares the index, so that the files which an apply has written do not block the merge. Git fast-forwards over
// changed files only if the index has them as the branch does. For a real merge, it can stash only the files that it tracks.
func (r *Repository) Stage(ctx context.Context, merge Merge) error {
	real, _ := r.real("")
	if merge.FastForward {
		return real.git.given(merge.entries, "\x00").run(ctx, "update-index", "-z", "--index-info")
	}
	listed, err := real.git.text(ctx, "ls-files", "-z", "--others", "--exclude-standard")
	merged := setOf(merge.Paths)
	inTheWay := slices.DeleteFunc(records(listed, "\x00"), func(path string) bool {
		inside, below := strings.CutPrefix(path, r.prefix)
		return !below || !merged[inside]
	})
	if err != nil || len(inTheWay) == 0 {
		return err
	}
	return real.git.given(inTheWay, "\x00").run(ctx, "update-index", "--add", "-z", "--stdin")
}
