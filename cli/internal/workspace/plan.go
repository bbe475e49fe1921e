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
	// merged has what to write in place of a change's own version, where both sides changed a file.
	merged tree
	// marked are the conflicts that are written with markers.
	marked Conflicts
}

// OnConflict is what a transfer does about a file that both sides changed, and that cannot be merged.
type OnConflict uint8

const (
	// Stop writes nothing at all.
	Stop OnConflict = iota
	// Skip writes the other files.
	Skip
	// Mark writes conflict markers in text files, and is Skip for the rest.
	Mark
	// Overwrite replaces the target's file, and merges none. Only a sandbox can be its target.
	Overwrite
)

// planFor compares three ways: the baseline, the changes and the target.
func (w *Workspace) planFor(ctx context.Context, changes []Change, target *view, onConflict OnConflict) (plan, error) {
	p := plan{removed: map[string]bool{}, merged: tree{}}
	merger := merger{store: w.store, toHost: target.side == side(w.host), settled: w.mergedVersions(ctx)}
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
		result, outcome := change.New, mergedCleanly
		if onConflict != Overwrite && !theirs.New.same(change.Old) && !theirs.New.same(change.New) {
			var err error
			if result, outcome, err = merger.merge(ctx, change, theirs.New); err != nil {
				return p, fmt.Errorf("merge %s: %w", change.Path, err)
			}
			p.merged[change.Path] = result
		}
		if outcome == mergedCleanly && theirs.New.same(result) {
			continue
		}
		p.pending = append(p.pending, change)
		conflict := Conflict{change.Path, string(theirs.Status())}
		switch {
		case outcome == mergedWithMarkers && onConflict == Mark:
			p.marked, writes = append(p.marked, conflict), append(writes, change.Path)
		case outcome != mergedCleanly:
			p.conflicts = append(p.conflicts, conflict)
		case result.Kind == Absent:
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
		if merged, isMerged := p.merged[change.Path]; isMerged {
			change.New = merged
		}
		if change.New.Kind != Absent {
			steps = append(steps, Change{Path: change.Path, Old: target.versions[change.Path], New: change.New})
		}
	}
	return steps
}

// changes returns a Change for each of the paths, for without.
func (c Conflicts) changes() (changes []Change) {
	for _, conflict := range c {
		changes = append(changes, Change{Path: conflict.Path})
	}
	return changes
}

// without returns the changes that none of the steps is part of.
func without(changes, steps []Change) []Change {
	paths := make(map[string]bool, len(steps))
	for _, step := range steps {
		paths[step.Path] = true
	}
	return slices.DeleteFunc(slices.Clone(changes), func(change Change) bool { return paths[change.Path] })
}
