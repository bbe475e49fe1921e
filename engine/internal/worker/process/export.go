package process

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"example.com/space/engine"
	"example.com/space/engine/internal/worker/disk"
	"example.com/space/engine/lib/durable"
)

// retiredExt marks the folder of a process whose id has been reused. It is kept until its readers have closed.
const retiredExt = ".retired"

// Export creates dir with reflinks of the running processes' folders, or of every process's if all is set. The table
// must be disconnected.
func (t *Table) Export(dir string, all bool) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	t.mu.Lock() // keeps trim from removing one meanwhile
	defer t.mu.Unlock()
	for id, p := range t.processes {
		p.mu.Lock()
		var err error
		if all || p.record.expectsOutput() {
			err = disk.CloneDir(p.dir, filepath.Join(dir, string(id)))
		}
		p.mu.Unlock()
		if err != nil {
			return err
		}
	}
	return nil
}

// Revive imports the running processes of an Export into a disconnected table, whose guest was restored from the same
// snapshot. They do not wait for an owner. Each replaces any exited process with the same id, whose readers still get
// its exit.
func (t *Table) Revive(exported string) error {
	return t.importFrom(exported, func(r *record) bool {
		r.Released = true
		return r.expectsOutput()
	})
}

// Resume imports an Export into the sandbox that made it. Unlike Revive, it takes every process, and they wait for
// their owners.
func (t *Table) Resume(exported string) error {
	return t.importFrom(exported, func(*record) bool { return true })
}

func (t *Table) importFrom(exported string, admit func(*record) bool) error {
	entries, err := os.ReadDir(exported)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, entry := range entries {
		source := filepath.Join(exported, entry.Name())
		r, err := durable.ReadRecord[record](filepath.Join(source, recordFile), recordFormat)
		if err == nil && admit(&r) {
			err = t.copyIn(engine.ProcessID(entry.Name()), source, r)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *Table) copyIn(id engine.ProcessID, source string, r record) error {
	dir := filepath.Join(t.dir, string(id))
	if err := errors.Join(t.retire(id), os.RemoveAll(dir), os.MkdirAll(t.dir, 0o700)); err != nil {
		return err
	}
	if err := disk.CloneDir(source, dir); err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}
	if err := durable.WriteRecord(filepath.Join(dir, recordFile), recordFormat, r); err != nil {
		return err
	}
	p, err := t.load(id)
	if err == nil {
		t.processes[id] = p
	}
	return err
}

// retire frees an id. The caller holds mu.
func (t *Table) retire(id engine.ProcessID) error {
	p, known := t.processes[id]
	if !known {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	aside := filepath.Join(t.dir, rand.Text()+retiredExt)
	if err := p.output.Move(aside); err != nil {
		return err
	}
	p.dir = aside
	delete(t.processes, id)
	t.retired = append(t.retired, p)
	t.dropRetired()
	return nil
}

func (t *Table) dropRetired() {
	t.retired = slices.DeleteFunc(t.retired, func(p *Process) bool { return p.readers.Load() == 0 && os.RemoveAll(p.dir) == nil })
}
