// Package githistory carries a workspace's git history into a sandbox, and the commits made there back.
package githistory

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// These errors say why a folder has no history to send.
var (
	ErrNoRepository = errors.New("the folder is not a git repository")
	ErrSubfolder    = errors.New("the folder is only a part of a git repository, whose history holds the other parts " +
		"too; name the repository's top folder to include the history")
	ErrNoGit = errors.New("git is not installed on this machine")
)

// Repository is a git repository on the host, seen from one of its worktrees.
type Repository struct {
	git          git
	gitDir       string // this worktree's HEAD and index
	commonDir    string // what all worktrees share
	objectFormat string
}

// Open finds the repository whose top folder is dir.
func Open(ctx context.Context, dir string) (*Repository, error) {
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
		return nil, ErrSubfolder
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

func (r *Repository) objects() string { return filepath.Join(r.commonDir, "objects") }
