package contextdir

import (
	"fmt"
	"path"
	"strings"

	"github.com/moby/patternmatcher"
)

// ignorer holds the patterns of a .dockerignore.
type ignorer struct {
	matcher *patternmatcher.PatternMatcher
	// exceptions are the components of each pattern that starts with "!".
	exceptions [][]string
}

func newIgnorer(patterns []string) (ignorer, error) {
	for _, pattern := range patterns { // one at a time, since the library does not say which is at fault
		if _, err := patternmatcher.MatchesOrParentMatches("name", []string{pattern}); err != nil {
			return ignorer{}, fmt.Errorf("the ignore file's pattern %q is malformed: %w", pattern, err)
		}
	}
	matcher, err := patternmatcher.New(patterns)
	if err != nil {
		return ignorer{}, err
	}
	i := ignorer{matcher: matcher}
	for _, pattern := range matcher.Patterns() {
		if pattern.Exclusion() {
			i.exceptions = append(i.exceptions, strings.Split(pattern.String(), "/"))
		}
	}
	return i, nil
}

func (i ignorer) matches(name string) (bool, error) {
	ignored, err := i.matcher.MatchesOrParentMatches(name)
	if err != nil {
		return false, fmt.Errorf("the ignore file has a malformed pattern: %w", err)
	}
	return ignored, nil
}

// hasExceptionBelow reports whether an ignored folder is worth searching.
func (i ignorer) hasExceptionBelow(dir string) bool {
	names := strings.Split(dir, "/")
	for _, exception := range i.exceptions {
		if mayMatchBelow(exception, names) {
			return true
		}
	}
	return false
}

func mayMatchBelow(pattern, dir []string) bool {
	for i, name := range dir {
		if i == len(pattern) {
			return false
		}
		if strings.Contains(pattern[i], "**") {
			return true
		}
		if matched, err := path.Match(pattern[i], name); err == nil && !matched {
			return false
		}
	}
	return len(pattern) > len(dir)
}
