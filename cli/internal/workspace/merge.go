package workspace

import (
	"bytes"
	"context"
	"errors"
	"os/exec"

	"example.com/space/cli/internal/githistory"
)

type mergeOutcome uint8

const (
	mergedCleanly mergeOutcome = iota
	mergedWithMarkers
	notMerged
)

// merger merges the files that both sides have changed.
type merger struct {
	store  *store
	toHost bool
	// settled finds a later common version than the baseline's: one that the user has merged with git.
	settled func(path string) (Version, bool)
}

// merge returns what the target, which has ours, should have after the change.
func (m merger) merge(ctx context.Context, change Change, ours Version) (Version, mergeOutcome, error) {
	result, outcome, err := m.mergeFrom(ctx, change.Old, ours, change.New)
	if err != nil || outcome == mergedCleanly {
		return result, outcome, err
	}
	if base, found := m.settled(change.Path); found {
		return m.mergeFrom(ctx, base, ours, change.New)
	}
	return result, outcome, nil
}

func (m merger) mergeFrom(ctx context.Context, base, ours, theirs Version) (result Version, outcome mergeOutcome, err error) {
	isFile := func(v Version) bool { return v.Kind == File || v.Kind == Executable }
	switch {
	case theirs.same(base):
		return ours, mergedCleanly, nil
	case ours.same(base):
		return theirs, mergedCleanly, nil
	case !isFile(ours) || !isFile(theirs) || base.Kind == Link || base.Kind == Absent && ours.Kind != theirs.Kind:
		return result, notMerged, nil
	case theirs.Digest == base.Digest || theirs.Digest == ours.Digest:
		result = ours
	case ours.Digest == base.Digest:
		result = theirs
	default:
		if result, outcome, err = m.mergeText(ctx, base, ours, theirs); err != nil || outcome == notMerged {
			return result, outcome, err
		}
	}
	if result.Kind, result.Perm = ours.Kind, ours.Perm; ours.Kind == base.Kind {
		result.Kind, result.Perm = theirs.Kind, theirs.Perm
	}
	return result, outcome, nil
}

func (m merger) mergeText(ctx context.Context, versions ...Version) (Version, mergeOutcome, error) {
	var texts [3][]byte
	for i, version := range versions {
		if m.store.isBinary(version) {
			return Version{}, notMerged, nil
		}
		var err error
		if texts[i], err = m.store.bytes(version); err != nil {
			return Version{}, notMerged, err
		}
	}
	ourLabel, theirLabel := "sandbox", "host"
	if m.toHost {
		ourLabel, theirLabel = theirLabel, ourLabel
	}
	text, clean, err := githistory.MergeText(ctx, texts[1], texts[0], texts[2], ourLabel, theirLabel)
	if errors.Is(err, exec.ErrNotFound) {
		return Version{}, notMerged, nil
	} else if err != nil {
		return Version{}, notMerged, err
	}
	result, err := m.store.add(bytes.NewReader(text), versions[1])
	if !clean {
		return result, mergedWithMarkers, err
	}
	return result, mergedCleanly, err
}
