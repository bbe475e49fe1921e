// Package ignore judges paths by files in the syntax of .gitignore.
package ignore

import (
	"path"
	"strings"
)

// Layer is the ignore files of one name throughout a tree. A deeper file overrules those above it.
type Layer struct {
	// In returns the patterns of a folder's file. The top is ".".
	In func(folder string) Patterns
	// Outer are the files that apply from outside the tree, strongest first.
	Outer  []Outer
	loaded map[string]Patterns
}

// Outer is an ignore file, with the way from its folder down to the top of the tree.
type Outer struct {
	Patterns Patterns
	Way      []string
}

func (l *Layer) judge(name string, folder bool) (ignored, decided bool) {
	segments := strings.Split(name, "/")
	for depth := len(segments) - 1; depth >= 0; depth-- {
		name = path.Dir(name)
		patterns, known := l.loaded[name]
		if !known {
			if patterns = l.In(name); l.loaded == nil {
				l.loaded = map[string]Patterns{}
			}
			l.loaded[name] = patterns
		}
		if ignored, decided = patterns.judge(segments[depth:], folder); decided {
			return ignored, true
		}
	}
	for _, outer := range l.Outer {
		if ignored, decided = outer.Patterns.judge(append(outer.Way[:len(outer.Way):len(outer.Way)], segments...), folder); decided {
			return ignored, true
		}
	}
	return false, false
}

// Rules are layers, strongest first.
type Rules struct {
	layers  []*Layer
	folders map[string]bool
}

// New returns the rules of the layers.
func New(layers ...*Layer) Rules { return Rules{layers: layers, folders: map[string]bool{".": false}} }

// Ignores judges a clean relative path. As in git, nothing below an ignored folder can be taken back in.
func (r Rules) Ignores(name string, folder bool) bool {
	if ignored, known := r.folders[name]; known && folder {
		return ignored
	}
	ignored := r.Ignores(path.Dir(name), true)
	for i, decided := 0, ignored; !decided && i < len(r.layers); i++ {
		ignored, decided = r.layers[i].judge(name, folder)
	}
	if folder {
		r.folders[name] = ignored
	}
	return ignored
}
