package workspace

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

// Conflict is a change that cannot be carried over without a loss.
type Conflict struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// Conflicts is the error of an apply or a sync that has stopped at them.
type Conflicts []Conflict

func (c Conflicts) Error() string { return fmt.Sprintf("%d files are in conflict", len(c)) }

// plan is the set of steps that transfer one side's changes to the other.
type plan struct {
	// pending leaves out the changes that the other side has already, which is what makes a second try safe.
	pending   []Change
	conflicts Conflicts
	// removed has the files to delete, and the folders to delete if that leaves them empty.
	removed map[string]bool
}

// planFor compares three ways: the baseline, the changes and the target. With force, the target's own edits give way.
func planFor(ctx context.Context, changes []Change, target *view, force bool) (plan, error) {
	p := plan{removed: map[string]bool{}}
	paths := pathsOf(changes)
	if len(paths) == 0 {
		return p, nil
	}
	if _, err := target.list(ctx, foldersAbove(paths)); err != nil {
		return p, err
	}
	if err := target.read(ctx, paths); err != nil {
		return p, err
	}
	var writes []string
	for _, change := range changes {
		theirs := Change{Old: change.Old, New: target.versions[change.Path]}
		if theirs.New.same(change.New) {
			continue
		}
		p.pending = append(p.pending, change)
		switch {
		case !force && !theirs.New.same(change.Old):
			p.conflicts = append(p.conflicts, Conflict{change.Path, string(theirs.Status())})
		case change.New.Kind == Absent:
			p.removed[change.Path] = true
		default:
			writes = append(writes, change.Path)
		}
	}
	for _, name := range writes {
		obstacle, err := p.clearWay(ctx, name, target)
		if err != nil {
			return p, err
		}
		if obstacle != "" {
			p.conflicts = append(p.conflicts, Conflict{name, "blocked by " + obstacle})
		}
	}
	return p, nil
}

// clearWay returns what keeps a file from being written at name: a file or link in place of a folder above it,
// or a folder in its own place with something in it that is to stay.
func (p plan) clearWay(ctx context.Context, name string, target *view) (obstacle string, err error) {
	for above := path.Dir(name); above != "."; above = path.Dir(above) {
		if _, exists := target.entries[above]; exists && !target.isFolder(above) && !p.removed[above] {
			return above, nil
		}
	}
	if _, exists := target.entries[name]; !exists || target.hasContent(name) {
		return "", nil
	}
	for level := []string{name}; len(level) > 0; {
		var folders []string
		for _, inside := range level {
			if target.isFolder(inside) && !isReserved(path.Base(inside)) {
				folders, p.removed[inside] = append(folders, inside), true
			} else if !p.removed[inside] {
				return inside, nil
			}
		}
		if _, err := target.list(ctx, folders); err != nil {
			return "", err
		}
		slices.Sort(folders)
		level = nil
		for entry := range target.entries {
			if strings.HasPrefix(entry, name) {
				if _, below := slices.BinarySearch(folders, path.Dir(entry)); below {
					level = append(level, entry)
				}
			}
		}
		slices.Sort(level)
	}
	return "", nil
}

// steps deletes first, since a file may take a folder's place. Folders that the source no longer has go once they are empty.
func (p plan) steps(source, target *view) (steps []Change) {
	for _, folder := range foldersAbove(slices.Collect(maps.Keys(p.removed))) {
		if !source.isFolder(folder) && target.isFolder(folder) {
			p.removed[folder] = true
		}
	}
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(p.removed))) {
		steps = append(steps, Change{Path: name, Old: target.versions[name]})
	}
	for _, change := range p.pending {
		if change.New.Kind != Absent {
			steps = append(steps, Change{Path: change.Path, Old: target.versions[change.Path], New: change.New})
		}
	}
	return steps
}

// without returns the changes that none of the steps is part of.
func without(changes, steps []Change) []Change {
	paths := make(map[string]bool, len(steps))
	for _, step := range steps {
		paths[step.Path] = true
	}
	return slices.DeleteFunc(slices.Clone(changes), func(change Change) bool { return paths[change.Path] })
}
