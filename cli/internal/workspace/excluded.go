package workspace

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
)

// Excluded returns the topmost files and folders in dir that its workspace would not get.
func (s Registry) Excluded(ctx context.Context, dir string) (excluded Exclusions, err error) {
	rules, pinned := readRules(ctx, dir, s.Dir, s.Home), map[string]bool{}
	tracked := rules.tracked(ctx)
	for _, name := range slices.Concat(tracked, foldersAbove(tracked)) {
		pinned[name] = true
	}
	err = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." || !isReserved(entry.Name()) && (pinned[name] || !rules.ignores(name, entry.IsDir())) {
			return errors.Join(err, ctx.Err())
		}
		if excluded = append(excluded, filepath.Join(dir, name)); entry.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
	return excluded, errors.Join(err, rules.err)
}

// Exclusions are absolute paths.
type Exclusions []string

// Patterns returns the lines of a .dockerignore that keep them out of a build's context.
func (e Exclusions) Patterns(contextDir string) (patterns []string) {
	special := regexp.MustCompile(`[^\w./-]`)
	for _, path := range e {
		if inside, err := filepath.Rel(contextDir, path); err == nil && filepath.IsLocal(inside) && inside != "." {
			patterns = append(patterns, special.ReplaceAllString(inside, "?"))
		} else if above, err := filepath.Rel(path, contextDir); err == nil && filepath.IsLocal(above) {
			return []string{"**"}
		}
	}
	return patterns
}
