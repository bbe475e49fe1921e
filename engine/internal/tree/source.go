package tree

import (
	"io/fs"
	"path"
	"strings"

	"github.com/moby/patternmatcher"
)

// entry is something to copy.
type entry struct {
	// path is where it is read, and name what it is called below the destination.
	path, name string
	info       fs.FileInfo
	// implied marks a folder that is copied only because something in it is.
	implied bool
}

// source is a file or folder that a Copy names, with its links followed.
type source struct {
	entry
	from fs.FS
	// Either of these may be nil.
	excludes *patternmatcher.PatternMatcher
	only     *selection
}

// walk visits what is to be copied from below a folder, in order of name and with parents first.
func (s source) walk(visit func(entry) error) error {
	if !s.info.IsDir() {
		return nil
	}
	return (&walker{source: s, visit: visit}).descend(".")
}

type walker struct {
	source
	visit func(entry) error
	// waiting holds the implied folders above that have not been visited yet.
	waiting []entry
}

func (w *walker) descend(folder string) error {
	children, err := fs.ReadDir(w.from, path.Join(w.path, folder))
	if err != nil {
		return err
	}
	for _, child := range children {
		if err := w.consider(path.Join(folder, child.Name()), child); err != nil {
			return err
		}
	}
	return nil
}

func (w *walker) consider(name string, child fs.DirEntry) error {
	wanted, search, err := w.selects(name)
	if err != nil || !wanted && (!search || !child.IsDir()) {
		return err
	}
	info, err := child.Info()
	if err != nil {
		return err
	}
	w.waiting = append(w.waiting, entry{path: path.Join(w.path, name), name: name, info: info, implied: !wanted})
	if wanted {
		for _, e := range w.waiting {
			if err := w.visit(e); err != nil {
				return err
			}
		}
		w.waiting = w.waiting[:0]
	}
	if child.IsDir() {
		err = w.descend(name)
	}
	w.waiting = w.waiting[:max(0, len(w.waiting)-1)]
	return err
}

// selects says whether name is copied, and if it is not, whether something below it may be.
func (w *walker) selects(name string) (wanted, search bool, err error) {
	if w.excludes != nil {
		if excluded, err := w.excludes.MatchesOrParentMatches(name); excluded || err != nil {
			return false, w.excludes.Exclusions(), err
		}
	}
	if w.only == nil {
		return true, true, nil
	}
	wanted, err = w.only.matches(name)
	return wanted, w.only.mayBeBelow(name), err
}

// selection is the part of a source that --parents keeps. Unlike other sources, it may hold **.
type selection struct {
	pattern string
	// matcher is nil for a plain path.
	matcher *patternmatcher.PatternMatcher
}

func newSelection(pattern string) (*selection, error) {
	if !hasWildcard(pattern) {
		return &selection{pattern: pattern}, nil
	}
	matcher, err := patternmatcher.New([]string{pattern})
	if err != nil {
		return nil, path.ErrBadPattern
	}
	return &selection{pattern: pattern, matcher: matcher}, nil
}

func (s *selection) matches(name string) (bool, error) {
	if s.matcher == nil {
		return s.pattern == "." || strings.HasPrefix(name+"/", s.pattern+"/"), nil
	}
	return s.matcher.MatchesOrParentMatches(name)
}

// mayBeBelow reports whether a folder could hold a match, which avoids walking a whole image for a few files.
func (s *selection) mayBeBelow(folder string) bool {
	if s.matcher == nil {
		return strings.HasPrefix(s.pattern, folder+"/")
	}
	patterns := strings.Split(s.pattern, "/")
	for i, part := range strings.Split(folder, "/") {
		if i == len(patterns) || strings.Contains(patterns[i], "**") {
			break
		}
		if matched, _ := path.Match(patterns[i], part); !matched {
			return false
		}
	}
	return true
}
