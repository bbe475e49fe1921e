package tree

import (
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/moby/patternmatcher"
)

// Pick returns every path of from that c reads, sorted: files, folders ("." for the root), and the links that lead
// to them. from implements fs.ReadLinkFS.
func Pick(from fs.FS, c Copy) ([]string, error) {
	read := map[string]struct{}{}
	note := func(name string) { read[name] = struct{}{} }
	if _, err := parseMode(c.Mode); err != nil {
		return nil, err
	}
	sources, err := findSources(from, c, note)
	if err != nil {
		return nil, err
	}
	for _, s := range sources {
		note(s.path)
		if err := s.walk(func(e entry) error { note(e.path); return nil }); err != nil {
			return nil, err
		}
	}
	return slices.Sorted(maps.Keys(read)), nil
}

// finder turns the sources of a Copy into files and folders.
type finder struct {
	from     fs.FS
	excludes *patternmatcher.PatternMatcher
	onLink   func(string)
}

func findSources(from fs.FS, c Copy, onLink func(string)) ([]source, error) {
	excludes, err := patternmatcher.New(c.Excludes)
	if err != nil {
		return nil, invalid("--exclude %q is not a valid pattern: %v", c.Excludes, err)
	}
	f := finder{from: from, excludes: excludes, onLink: onLink}
	var all []source
	for _, typed := range c.Sources {
		found, err := f.find(typed, c.Parents)
		switch {
		case isMissing(err):
			return nil, invalid("source %q was not found: check its name, and that .dockerignore does not leave it out", typed)
		case errors.Is(err, syscall.ELOOP):
			return nil, invalid("source %q is a loop of links: point it at a file or a folder", typed)
		case errors.Is(err, path.ErrBadPattern):
			return nil, invalid("source %q is not a valid pattern: write a literal [ as [[]", typed)
		case err != nil:
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

func (f finder) find(typed string, parents bool) ([]source, error) {
	name := path.Clean(strings.TrimLeft(typed, "/"))
	if name == ".." || strings.HasPrefix(name, "../") {
		return nil, invalid("source %q is outside the build's context: move it inside, or build from a folder further up", typed)
	}
	if !parents {
		return f.expand(name)
	}
	pivot, kept, found := strings.Cut(typed, "/./")
	if !found {
		pivot, kept = ".", name
	}
	only, err := newSelection(relative(kept))
	if err != nil {
		return nil, err
	}
	sources, err := f.expand(relative(pivot))
	if err != nil {
		return nil, err
	}
	for i := range sources {
		sources[i].only = only
	}
	if hasWildcard(typed) {
		return slices.DeleteFunc(sources, func(s source) bool { return !s.info.IsDir() }), nil
	}
	required := path.Join(sources[0].path, relative(kept))
	folder, err := resolve(f.from, path.Dir(required), nil)
	if err != nil {
		return nil, err
	}
	if folder != path.Dir(required) {
		return nil, invalid("source %q is below a link, which --parents does not follow: name it by its real path", typed)
	}
	_, err = fs.Lstat(f.from, required)
	return sources, err
}

// expand follows BuildKit: a pattern may match nothing, but the folder before its first wildcard must exist.
func (f finder) expand(pattern string) ([]source, error) {
	parts := strings.Split(pattern, "/")
	first := slices.IndexFunc(parts, hasWildcard)
	if first < 0 {
		s, err := f.follow(pattern)
		return []source{s}, err
	}
	if _, err := path.Match(pattern, ""); err != nil {
		return nil, err
	}
	base, err := f.follow(path.Join(parts[:first]...))
	if err != nil || !base.info.IsDir() {
		return nil, err
	}
	return f.glob(base.path, parts[first:])
}

func (f finder) glob(folder string, parts []string) ([]source, error) {
	children, err := fs.ReadDir(f.from, folder)
	if err != nil {
		return nil, err
	}
	var sources []source
	for _, child := range children {
		matched, err := path.Match(parts[0], child.Name())
		if err != nil {
			return nil, err
		}
		var found []source
		switch name := path.Join(folder, child.Name()); {
		case matched && len(parts) == 1:
			found, err = f.unlessExcluded(name)
		case matched && child.IsDir():
			found, err = f.glob(name, parts[1:])
		}
		if err != nil {
			return nil, err
		}
		sources = append(sources, found...)
	}
	return sources, nil
}

func (f finder) unlessExcluded(match string) ([]source, error) {
	if excluded, err := f.excludes.MatchesOrParentMatches(path.Base(match)); excluded || err != nil {
		return nil, err
	}
	s, err := f.follow(match)
	if isMissing(err) {
		return nil, invalid("source %q is a link to something that is not there: remove it, or leave it out with --exclude", match)
	}
	return []source{s}, err
}

func (f finder) follow(name string) (source, error) {
	resolved, err := resolve(f.from, name, f.onLink)
	if err != nil {
		return source{}, err
	}
	info, err := fs.Lstat(f.from, resolved)
	return source{entry: entry{path: resolved, name: path.Base(name), info: info}, from: f.from, excludes: f.excludes}, err
}

// relative cleans a name as the root of a chroot would, where ".." leads nowhere. The root itself is ".".
func relative(name string) string { return path.Clean("." + path.Clean("/"+name)) }

func hasWildcard(name string) bool {
	for i := 0; i < len(name); i++ {
		switch name[i] {
		case '\\':
			i++
		case '*', '?', '[':
			return true
		}
	}
	return false
}
