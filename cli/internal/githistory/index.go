package githistory

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
)

// copyIndex copies the index, with its staged, conflicted and sparse entries, but without the caches that describe the
// host.
func (e *Export) copyIndex(ctx context.Context) error {
	entries, err := os.ReadDir(e.source.gitDir)
	if err != nil {
		return err
	}
	var shared []string
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "sharedindex.") {
			shared = append(shared, entry.Name())
		}
	}
	for _, name := range append(shared, "index") {
		if err := e.copy(e.source.gitDir, name); err != nil {
			return err
		}
	}
	err = e.git.run(ctx, "update-index", "--no-split-index", "--no-untracked-cache", "--no-fsmonitor",
		"--clear-resolve-undo", "--force-write-index")
	if err != nil {
		return err
	}
	for _, name := range shared {
		if err := os.RemoveAll(e.path(name)); err != nil {
			return err
		}
	}
	return nil
}

// hideDifferences marks files as skip-worktree where git in the sandbox would misjudge them. Omitted files would be
// committed as deleted. Files under a filter that the sandbox lacks would be committed whole or unencrypted.
func (e *Export) hideDifferences(ctx context.Context, omitted func(path string) bool) error {
	filtered, err := e.filteredFiles(ctx)
	if err != nil {
		return err
	}
	listed, err := e.git.text(ctx, "ls-files", "--stage", "-z")
	if err != nil {
		return err
	}
	var hidden []string
	for _, entry := range records(listed, "\x00") {
		facts, path, _ := strings.Cut(entry, "\t") // mode, id and stage
		switch {
		case !strings.HasSuffix(facts, " 0"): // in conflict
		case omitted != nil && omitted(path), filtered[path]:
			hidden = append(hidden, path)
		}
	}
	e.note(len(filtered), "git in the sandbox does not see changes to files under LFS or another filter")
	if e.hidden = hidden; len(hidden) == 0 {
		return nil
	}
	return e.git.given(hidden, "\x00").run(ctx, "update-index", "--skip-worktree", "-z", "--stdin")
}

func (e *Export) note(count int, text string) {
	if count > 0 {
		e.notes = append(e.notes, fmt.Sprintf("%s (%d)", text, count))
	}
}

// filteredFiles finds the tracked files that a program of the host's rewrites on their way into a commit.
func (e *Export) filteredFiles(ctx context.Context) (map[string]bool, error) {
	drivers := e.settings.filters().names("filter", "clean")
	if len(drivers) == 0 {
		return nil, nil
	}
	tracked, err := e.source.Tracked(ctx)
	if err != nil {
		return nil, err
	}
	listed, err := e.source.git.given(tracked, "\x00").text(ctx, "check-attr", "-z", "--stdin", "filter")
	filtered := map[string]bool{}
	for answer := range slices.Chunk(records(listed, "\x00"), 3) { // path, attribute and value
		if slices.Contains(drivers, answer[len(answer)-1]) {
			filtered[answer[0]] = true
		}
	}
	return filtered, err
}
