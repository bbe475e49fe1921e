package githistory

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const headsPrefix = "refs/heads/"

// setBranch points space/NAME at commit. Where that would lose something or move a branch under the user, it takes the
// first of space/NAME.2, space/NAME.3 and so on that would not.
func (r *Repository) setBranch(ctx context.Context, from Sandbox, commit string) (string, error) {
	listed, err := r.git.text(ctx, "for-each-ref", "--format=%(refname) %(objectname)", headsPrefix)
	if err != nil {
		return "", err
	}
	branches := map[string]string{}
	for _, line := range records(listed, "\n") {
		ref, id, _ := strings.Cut(line, " ")
		branches[ref] = id
	}
	busy, err := r.checkedOut(ctx)
	if err != nil {
		return "", err
	}
	base := headsPrefix + "space/" + from.branchName()
	if branches[headsPrefix+"space"] != "" { // git cannot have both space and space/NAME
		base = headsPrefix + "space-" + from.branchName()
	}
	// The reflog is the record of who moved a branch last.
	signature := "space: commits of sandbox " + from.ID

	for n := 1; ; n++ {
		ref := base
		if n > 1 {
			ref = fmt.Sprint(base, ".", n)
		}
		if slices.Contains(busy, ref) || hasBranchesUnder(branches, ref) {
			continue
		}
		old := branches[ref]
		if old != "" {
			if advances, err := r.mayAdvance(ctx, ref, old, commit, signature); err != nil {
				return "", err
			} else if !advances {
				continue
			}
		}
		// With the old value given, this fails if the branch has moved meanwhile.
		return strings.TrimPrefix(ref, headsPrefix),
			r.git.run(ctx, "update-ref", "--no-deref", "--create-reflog", "-m", signature, ref, commit, old)
	}
}

// branchName returns the sandbox's name, with its dots replaced if git would reject them in a branch name.
func (s Sandbox) branchName() string {
	if strings.Contains(s.Name, "..") || strings.HasSuffix(s.Name, ".") || strings.HasSuffix(s.Name, ".lock") {
		return strings.ReplaceAll(s.Name, ".", "-")
	}
	return cmp.Or(s.Name, s.ID)
}

func hasBranchesUnder(branches map[string]string, ref string) bool {
	for other := range branches {
		if strings.HasPrefix(other, ref+"/") {
			return true
		}
	}
	return false
}

// mayAdvance reports whether ref is where this sandbox left it, and commit only adds to it.
func (r *Repository) mayAdvance(ctx context.Context, ref, old, commit, signature string) (bool, error) {
	last, err := r.git.text(ctx, "log", "--walk-reflogs", "--max-count=1", "--no-show-signature", "--format=%H %gs", ref, "--")
	if err != nil || last != old+" "+signature {
		return false, err
	}
	return r.isAncestor(ctx, old, commit)
}

// checkedOut lists the branches that some worktree is on, or will return to after a rebase or a bisection.
func (r *Repository) checkedOut(ctx context.Context) ([]string, error) {
	listed, err := r.git.text(ctx, "worktree", "list", "--porcelain")
	if err != nil {
		return nil, err
	}
	var refs []string
	for _, line := range records(listed, "\n") {
		if ref, isBranch := strings.CutPrefix(line, "branch "); isBranch {
			refs = append(refs, ref)
		}
	}
	gitDirs := []string{r.commonDir}
	linked, _ := os.ReadDir(filepath.Join(r.commonDir, "worktrees")) // most repositories have none
	for _, worktree := range linked {
		gitDirs = append(gitDirs, filepath.Join(r.commonDir, "worktrees", worktree.Name()))
	}
	for _, dir := range gitDirs {
		for _, name := range []string{"rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START"} {
			if content, err := os.ReadFile(filepath.Join(dir, name)); err == nil {
				refs = append(refs, headsPrefix+strings.TrimPrefix(strings.TrimSpace(string(content)), headsPrefix))
			}
		}
	}
	return refs, nil
}

// HeadBranch returns the branch that an earlier Fetch made of the sandbox's HEAD, or "".
func (r *Repository) HeadBranch(ctx context.Context, guest Guest) (string, error) {
	tips, _, err := askTips(ctx, guest)
	if err != nil || len(tips) == 0 || !tips[0].isHead {
		return "", err
	}
	real, tip := r.real(tips[0].commit)
	listed, err := real.git.text(ctx, "for-each-ref", "--format=%(objectname) %(refname)", headsPrefix+"space/", headsPrefix+"space-*")
	for _, line := range records(listed, "\n") {
		if branch, found := strings.CutPrefix(line, tip+" "+headsPrefix); found {
			return branch, nil
		}
	}
	return "", err
}
