// Package githistory carries a workspace's git history into a sandbox, and the commits made there back.
package githistory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// These errors say why a folder has no history to send.
var (
	ErrNoRepository = errors.New("the folder is not a git repository")
	ErrNoGit        = errors.New("git is not installed on this machine")
)

// Repository is a git repository on the host, seen from one of its worktrees.
type Repository struct {
	git          git
	gitDir       string // this worktree's HEAD and index
	commonDir    string // what all worktrees share
	objectFormat string
	// outer is set in the history of a subfolder: it is the real repository, and prefix leads from its top to the folder.
	outer  *Repository
	prefix string
}

// Open finds the repository that dir belongs to. For a subfolder it returns the history of that folder alone, which it
// keeps in stateDir.
func Open(ctx context.Context, dir, stateDir string) (*Repository, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return nil, err
	}
	// Git is not left to search: it would take files that a sandbox wrote for a bare repository, and obey their config.
	if top := Top(dir); top == "" {
		return nil, ErrNoRepository
	} else if top != dir {
		outer, err := Open(ctx, top, "")
		if err != nil {
			return nil, err
		}
		return outer.subfolder(ctx, dir, stateDir)
	}
	if _, err := exec.LookPath("git"); err != nil {
		return nil, ErrNoGit
	}

	r := &Repository{git: git{dir: dir}}
	found, err := r.git.text(ctx, "rev-parse", "--show-toplevel", "--absolute-git-dir", "--git-common-dir", "--show-object-format")
	if err != nil {
		return nil, err
	}
	facts := strings.Split(found, "\n")
	if len(facts) != 4 || facts[0] != dir {
		return nil, fmt.Errorf("%s is not this folder's repository; see what `git status` says there", filepath.Join(dir, ".git"))
	}
	r.gitDir, r.commonDir, r.objectFormat = facts[1], facts[2], facts[3]
	if !filepath.IsAbs(r.commonDir) {
		r.commonDir = filepath.Join(dir, r.commonDir)
	}
	return r, nil
}

// Top returns the nearest folder at or above dir that has a .git, or else "".
func Top(dir string) string {
	for ; ; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir
		} else if dir == filepath.Dir(dir) {
			return ""
		}
	}
}

// Tracked lists the paths in the index. They belong in a copy even where .gitignore matches them.
func (r *Repository) Tracked(ctx context.Context) ([]string, error) {
	listed, err := r.git.text(ctx, "ls-files", "-z")
	return records(listed, "\x00"), err
}

// Dir returns the top folder.
func (r *Repository) Dir() string { return r.git.dir }

// WatchedDirs returns the folders in which something changes when HEAD moves.
func (r *Repository) WatchedDirs() []string {
	real := cmp.Or(r.outer, r)
	return []string{real.gitDir, filepath.Join(real.gitDir, "logs")}
}

// Submodules returns the paths of the submodules that are checked out, and of those that are not.
func (r *Repository) Submodules(ctx context.Context) (present, absent []string, err error) {
	if _, err := os.Lstat(filepath.Join(cmp.Or(r.outer, r).git.dir, ".gitmodules")); err != nil {
		return nil, nil, nil
	}
	listed, err := r.git.text(ctx, "ls-files", "--stage", "-z")
	for _, entry := range records(listed, "\x00") {
		facts, path, _ := strings.Cut(entry, "\t")
		dir := filepath.Join(r.git.dir, path)
		if !strings.HasPrefix(facts, submoduleMode) || slices.Contains(present, path) {
			continue
		}
		if real, _ := filepath.EvalSymlinks(dir); real == dir && Top(dir) == dir {
			present = append(present, path)
		} else {
			absent = append(absent, path)
		}
	}
	return present, absent, err
}

const submoduleMode = "160000 "

// commitOf returns "" if a name is no commit.
func (r *Repository) commitOf(ctx context.Context, name string) (string, error) {
	id, err := r.git.text(ctx, "rev-parse", "--quiet", "--verify", name+"^{commit}")
	if answeredNo(err) {
		return "", nil
	}
	return id, err
}

func (r *Repository) isAncestor(ctx context.Context, older, newer string) (bool, error) {
	err := r.git.run(ctx, "merge-base", "--is-ancestor", older, newer)
	if answeredNo(err) {
		return false, nil
	}
	return err == nil, err
}

func (r *Repository) objects() string { return filepath.Join(r.commonDir, "objects") }
