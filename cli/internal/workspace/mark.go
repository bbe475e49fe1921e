package workspace

import (
	"context"
	"crypto/rand"
	"errors"
)

// MarkID names a record of the sandbox's files at one moment.
type MarkID string

type markRecord struct {
	Baseline baselineID
	// Files has what differed from the baseline.
	Files tree
	// Changes are what the sandbox itself did since the mark before.
	Changes []Change
}

// Mark records the sandbox's files, and returns what it has changed since an earlier mark, if there is one. What came from
// the host meanwhile is left out.
func (w *Workspace) Mark(ctx context.Context, earlier MarkID) (MarkID, []Change, error) {
	review, err := w.Review(ctx)
	if err != nil {
		return "", nil, err
	}
	record := markRecord{Baseline: review.base, Files: tree{}}
	for _, change := range review.Changes {
		record.Files[change.Path] = change.New
	}
	if before, err := w.loadMark(earlier); err == nil {
		if record.Changes, err = w.store.changesSince(before, review); err != nil {
			return "", nil, err
		}
	}
	id := MarkID(rand.Text())
	return id, record.Changes, save(w.store, string(id)+".mark", record)
}

func (s *store) changesSince(before markRecord, now Review) ([]Change, error) {
	oldBase, oldErr := s.loadBaseline(string(before.Baseline))
	newBase, newErr := s.loadBaseline(string(now.base))
	if err := errors.Join(oldErr, newErr); err != nil {
		return nil, err
	}
	fromHost := tree{}
	for _, change := range compare(oldBase.files, newBase.files) {
		if version, changed := before.Files[change.Path]; !changed || !version.same(now.files[change.Path]) && change.New.same(now.files[change.Path]) {
			fromHost[change.Path] = change.New
		}
	}
	files := oldBase.files
	files.apply(before.Files)
	files.apply(fromHost)
	return compare(files, now.files), nil
}

// ChangesAt returns the changes that Mark returned.
func (w *Workspace) ChangesAt(id MarkID) ([]Change, error) {
	record, err := w.loadMark(id)
	return record.Changes, err
}

func (w *Workspace) loadMark(id MarkID) (markRecord, error) {
	if !randomID().MatchString(string(id)) { // any client of the engine can write a checkpoint's description
		return markRecord{}, errors.New("its changes were not recorded")
	}
	return load[markRecord](w.store.dir, string(id)+".mark")
}
