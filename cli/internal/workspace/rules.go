package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"example.com/space/cli/internal/githistory"
	"example.com/space/cli/internal/workspace/ignore"
)

const (
	gitignore      = ".gitignore"
	spaceignore    = ".spaceignore"
	maxIgnoreBytes = 1 << 20
)

// IsIgnoreFile reports whether a path holds rules for what goes into a sandbox.
func IsIgnoreFile(name string) bool {
	return path.Base(name) == gitignore || path.Base(name) == spaceignore
}

// hostRules are the ignore rules of the host's folder, as they are now.
type hostRules struct {
	dir string
	// top is the folder with the .git that dir belongs to, or else empty.
	top   string
	space *ignore.Layer
	// all combines .spaceignore and git's rules. hidden is .spaceignore alone, which also applies to files that git
	// tracks.
	all, hidden ignore.Rules
	// private are folders that no rule lets in: a repository that is not called .git, and space's own.
	private []string
	// instead holds patterns that override the contents of ignore files, by the files' full paths.
	instead map[string]ignore.Patterns
	// err is the first failure to read an ignore file. Continuing without its rules could send a secret.
	err error
}

func readRules(ctx context.Context, dir string, private ...string) *hostRules {
	r := &hostRules{dir: dir, top: githistory.Top(dir)}
	layer := func(name string) *ignore.Layer {
		return &ignore.Layer{In: func(folder string) ignore.Patterns { return r.read(filepath.Join(dir, folder, name)) }}
	}
	fromGit := layer(gitignore)
	top, repository := dir, filepath.Join(dir, ".git")
	if found, err := r.git(ctx, "rev-parse", "--show-toplevel", "--git-common-dir"); err == nil {
		top, repository, _ = strings.Cut(strings.TrimSuffix(found, "\n"), "\n")
		repository = resolve(r.top, repository)
	}
	fromGit.Outer = r.outer(ctx, top, repository)
	r.space = layer(spaceignore)
	r.all, r.hidden = ignore.New(r.space, fromGit), ignore.New(r.space)
	for _, folder := range append(private, repository) {
		if resolved, err := filepath.EvalSymlinks(folder); err == nil && strings.HasPrefix(resolved, dir+"/") {
			r.private = append(r.private, resolved[len(dir)+1:])
		}
	}
	return r
}

// outer returns the rules from above the folder, from the repository and from the user.
func (r *hostRules) outer(ctx context.Context, top, repository string) (outer []ignore.Outer) {
	var way []string
	for above := r.dir; strings.HasPrefix(above, top) && above != top; {
		way = append([]string{filepath.Base(above)}, way...)
		above = filepath.Dir(above)
		outer = append(outer, ignore.Outer{Patterns: r.read(filepath.Join(above, gitignore)), Way: way})
	}
	global, _ := r.git(ctx, "config", "--path", "core.excludesFile")
	if config, err := os.UserConfigDir(); err == nil {
		global = cmp.Or(strings.TrimSuffix(global, "\n"), filepath.Join(config, "git", "ignore"))
	}
	for _, file := range []string{filepath.Join(repository, "info", "exclude"), resolve(top, global)} {
		if _, err := os.Stat(file); err == nil { // under sudo, the user's file may be out of reach
			outer = append(outer, ignore.Outer{Patterns: r.read(file), Way: way})
		}
	}
	if len(way) > 0 {
		if _, err := r.git(ctx, "check-ignore", "--quiet", "--no-index", r.dir); err == nil {
			return nil // it is no part of the repository around it, whose rules would leave nothing
		}
	}
	return outer
}

func (r *hostRules) read(file string) ignore.Patterns {
	if patterns, replaced := r.instead[file]; replaced {
		return patterns
	}
	patterns, err := ignore.Parse(r.readBytes(file))
	if err != nil && r.err == nil {
		r.err = fmt.Errorf("cannot tell what to leave out: %s: %w", file, err)
	}
	return patterns
}

func (r *hostRules) readBytes(file string) []byte {
	info, err := os.Stat(file)
	if isGone(err) || err == nil && !info.Mode().IsRegular() {
		return nil
	}
	var data []byte
	if err == nil {
		data, err = readIgnoreFile(file)
	}
	if err != nil && r.err == nil {
		r.err = fmt.Errorf("cannot tell what to leave out: %w", err)
	}
	return data
}

// readIgnoreFile does not go by the size, since an applied link may lead to a file that has none, as in /proc.
func readIgnoreFile(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxIgnoreBytes+1))
	if len(data) > maxIgnoreBytes {
		return nil, fmt.Errorf("%s is over 1 MiB", name)
	}
	return data, err
}

func (r *hostRules) isPrivate(name string) bool {
	return slices.ContainsFunc(r.private, func(folder string) bool { return name == folder || strings.HasPrefix(name, folder+"/") })
}

func (r *hostRules) ignores(name string, folder bool) bool {
	return r.isPrivate(name) || r.all.Ignores(name, folder)
}

// tracked returns the files that git tracks, which are sent even if a .gitignore matches them. It returns none without
// git or a repository.
func (r *hostRules) tracked(ctx context.Context) []string {
	way, err := filepath.Rel(r.top, r.dir)
	if err != nil {
		return nil
	}
	listed, _ := r.git(ctx, "--literal-pathspecs", "ls-files", "-z", "--cached", "--recurse-submodules", "--", way)
	var names []string
	for name := range strings.SplitSeq(listed, "\x00") {
		if name, inside := strings.CutPrefix(name, way+"/"); inside || way == "." {
			names = append(names, name)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool {
		return !filepath.IsLocal(name) || name != path.Clean(name) || slices.ContainsFunc(strings.Split(name, "/"), isReserved) ||
			r.isPrivate(name) || r.hidden.Ignores(name, false)
	})
}

// inSandbox adds the sandbox's own .gitignore files, such as the one in a new .venv. They can leave out more, never less.
func (r *hostRules) inSandbox(ctx context.Context, guest *view, pinned []string) selection {
	var failure error
	bytesLeft := int64(maxIgnoreBytes) // for all of them, since patterns take many times their size in memory
	own := ignore.New(r.space, &ignore.Layer{In: func(folder string) ignore.Patterns {
		version := guest.versions[path.Join(folder, gitignore)]
		if version.Kind == Link || version.Size > bytesLeft {
			return nil
		}
		bytesLeft -= version.Size
		data, err := guest.store.bytes(version)
		failure = errors.Join(failure, err)
		patterns, _ := ignore.Parse(data) // Without the sandbox's rules, more of its files are shown, and nothing more is sent.
		return patterns
	}})
	return selection{
		pinned: pinned,
		ignores: func(name string, folder bool) bool {
			ignored := r.ignores(name, folder) || own.Ignores(name, folder)
			r.err = cmp.Or(r.err, failure)
			return ignored
		},
		prepare: func(paths []string) error {
			return guest.read(ctx, slices.DeleteFunc(slices.Clone(paths), func(name string) bool { return path.Base(name) != gitignore }))
		},
	}
}

// adviseOnDenial says how to get past a file that cannot be read.
func adviseOnDenial(err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w: make it readable, or list it in %s", err, spaceignore)
	}
	return err
}
