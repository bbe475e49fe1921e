package worker

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"example.com/space/engine"
	"example.com/space/engine/internal/worker/bundle"
	"example.com/space/engine/internal/worker/capture"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/workerapi"
	"example.com/space/engine/lib/durable"
)

// adopt loads every sandbox, and removes the VMs and bundles that nothing needs.
func (w *Worker) adopt() error {
	entries, err := os.ReadDir(w.layout.sandboxes())
	if err != nil {
		return err
	}
	var machines []machine.ID
	bundles, captures := []bundle.ID{w.deps.Machines.Bundle.ID}, w.snapshots.dirs()
	for _, entry := range entries {
		s, err := w.load(engine.SandboxID(entry.Name()))
		if err != nil {
			return err
		} else if s == nil {
			continue
		}
		if m := s.Machine(); m != nil {
			machines, bundles = append(machines, m.ID()), append(bundles, m.Bundle())
		} else if s.Record().Phase == workerapi.PhaseSuspended {
			captures = append(captures, s.CaptureDir())
		}
	}
	for _, dir := range captures {
		if saved, err := capture.Open(dir); err == nil {
			bundles = append(bundles, saved.Origin.Bundle)
		} else if _, newer := errors.AsType[*durable.NewerFormatError](err); newer {
			return err
		}
	}
	w.deps.Background.Wait() // those tasks empty the trash, and remove the VMs that have ended
	return errors.Join(
		w.deps.Machines.Sweep(machines), removeAllBut(w.layout.bundles(), bundles...), removeAllBut[string](w.layout.trash()),
	)
}

func removeAllBut[Name ~string](dir string, keep ...Name) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if !slices.Contains(keep, Name(entry.Name())) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}
