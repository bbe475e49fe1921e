// Package process tracks the commands of one sandbox. It stores a folder for each on the worker's disk, with a JSON
// record and the output that it collects from the guest agent. Attached clients read the output from there.
package process

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/lib/durable"
)

// Limits on one sandbox's commands and their stored output.
const (
	keptOutputBytes   = 32 << 20 // of each
	maxUnfinished     = 1024
	maxOpenOutputs    = 256 // of those that have exited
	keptFinished      = 256
	keptFinishedBytes = 256 << 20
)

// Table is the processes of one sandbox, in every state.
type Table struct {
	dir       string
	log       *slog.Logger
	revision  atomic.Int64
	written   atomic.Int64
	following sync.Map // of *attachment

	mu        sync.Mutex
	processes map[engine.ProcessID]*Process
	retired   []*Process
	link      *link // nil while the guest does not run
}

// link is one connection between a table and a guest, from Connect to Disconnect.
type link struct {
	ctx    context.Context
	cancel context.CancelFunc
	guest  *guestapi.Client
	pumps  sync.WaitGroup
}

// NewTable returns an empty table in dir, which is made when it is needed.
func NewTable(dir string, log *slog.Logger) *Table {
	return &Table{dir: dir, log: log, processes: map[engine.ProcessID]*Process{}}
}

// LoadTable reads the table that an earlier engine left in dir. Connect or Abandon comes next.
func LoadTable(dir string, log *slog.Logger) (*Table, error) {
	t := NewTable(dir, log)
	return t, t.loadAll()
}

// Inherit loads an empty table with the processes of the guest that its own guest was restored from. It takes ownership
// of dir, a copy of that guest's disconnected table. A missing dir means no processes. Call Connect next.
func (t *Table) Inherit(dir string) error {
	if err := os.Rename(dir, t.dir); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return t.loadAll()
}

func (t *Table) loadAll() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	entries, err := os.ReadDir(t.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == retiredExt {
			os.RemoveAll(filepath.Join(t.dir, entry.Name()))
			continue
		}
		p, err := t.load(engine.ProcessID(entry.Name()))
		if _, newer := errors.AsType[*durable.NewerFormatError](err); newer {
			return err
		} else if err != nil {
			t.log.Warn("dropping a process whose record did not survive", "process", entry.Name(), "error", err)
			os.RemoveAll(filepath.Join(t.dir, entry.Name()))
			continue
		}
		t.processes[p.id] = p
	}
	return nil
}

// Connect gives the table its guest, and collects the output of the processes that run there.
func (t *Table) Connect(guest *guestapi.Client) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.bumpRevision() // The guest may be another, with other processes.
	ctx, cancel := context.WithCancel(context.Background())
	t.link = &link{ctx: ctx, cancel: cancel, guest: guest}
	for _, p := range t.processes {
		if p.snapshot().expectsOutput() {
			p.owner.renewGrace()
			t.link.startPump(p)
		}
	}
}

// Disconnect stops collecting output. The processes carry on, and the agent holds what they write.
func (t *Table) Disconnect() {
	t.mu.Lock()
	current := t.link
	t.link = nil
	t.mu.Unlock()
	if current != nil {
		current.cancel()
		current.pumps.Wait()
	}
	for _, p := range t.sorted() {
		p.owner.stopGrace()
	}
}

// Close disconnects the table permanently, and closes its files. Readers of unfinished processes get the stored output,
// and then an error that tells them to attach again.
func (t *Table) Close() {
	t.Disconnect()
	for _, p := range t.sorted() {
		p.output.End()
		p.settle()
	}
}

// Abandon marks every unfinished process as exited because its VM is gone, for the given reason.
func (t *Table) Abandon(reason string) {
	t.Disconnect()
	for _, p := range t.sorted() {
		p.finish(engine.Exit{Code: engine.ExitCodeUnknown, Status: engine.ExitUnknown, Message: reason})
	}
}

// Create records a pending process. If the id is known, it returns that process.
func (t *Table) Create(id engine.ProcessID, command engine.CreateCommand) (*Process, error) {
	unfinished := t.trim()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.dropRetired()
	if known, ok := t.processes[id]; ok {
		return known, nil
	}
	if t.link == nil {
		return nil, errDisconnected()
	}
	if unfinished >= maxUnfinished {
		return nil, engine.Errorf(engine.CodeQuotaExceeded,
			"the sandbox already has %d commands: end some with `space kill`", maxUnfinished)
	}
	p := t.newProcess(id, record{Command: command, State: engine.ProcessPending, CreatedAt: time.Now().UTC()})
	if err := errors.Join(os.MkdirAll(p.dir, 0o700), p.save()); err != nil {
		return nil, err
	}
	t.processes[id] = p
	return p, nil
}

// Launch starts a process that has no owner, and so waits for no reader.
func (t *Table) Launch(command engine.CreateCommand) (*Process, error) {
	p, err := t.Create(engine.NewProcessID(), command)
	if err == nil {
		err = p.Release()
	}
	if err != nil {
		return nil, err
	}
	return p, t.start(p)
}

func errDisconnected() error {
	return engine.Errorf(engine.CodeServiceUnavailable, "the sandbox's VM is not running at the moment")
}

// trim forgets the oldest finished processes and those that nobody started, and counts the unfinished.
func (t *Table) trim() (unfinished int) {
	var finished int
	var finishedBytes int64
	for _, p := range slices.Backward(t.sorted()) {
		var stale bool
		switch described := p.Describe(); described.State {
		case engine.ProcessExited:
			if described.OutputOpen {
				continue
			}
			finished, finishedBytes = finished+1, finishedBytes+p.output.Size()
			// A client may still be about to attach to a process that has just exited.
			stale = (finished > keptFinished || finishedBytes > keptFinishedBytes) && p.unread(*described.EndedAt)
		case engine.ProcessPending:
			stale = time.Since(described.CreatedAt) > 2*engine.AttachWindow
			unfinished++
		case engine.ProcessRunning:
			unfinished++
		}
		if stale {
			t.mu.Lock()
			delete(t.processes, p.id)
			t.bumpRevision()
			t.mu.Unlock()
			os.RemoveAll(p.dir)
		}
	}
	return unfinished
}

// mayStayOpen reports whether the table is under its limit of exited processes whose output is still collected.
func (t *Table) mayStayOpen(p *Process) bool {
	others := slices.DeleteFunc(t.sorted(), func(other *Process) bool { return other == p || !other.snapshot().OutputOpen })
	return len(others) < maxOpenOutputs
}

// OutputBytes counts the output that the table has collected since it was made or loaded.
func (t *Table) OutputBytes() int64 { return t.written.Load() }

// Get returns a process, or CodeNotFound.
func (t *Table) Get(id engine.ProcessID) (*Process, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if p, ok := t.processes[id]; ok {
		return p, nil
	}
	return nil, engine.Errorf(engine.CodeNotFound, "the sandbox has no process %s: list them with `space ps`", id)
}

// List describes all processes, oldest first.
func (t *Table) List() []engine.Process {
	described := []engine.Process{}
	for _, p := range t.sorted() {
		described = append(described, p.Describe())
	}
	return described
}

func (t *Table) sorted() []*Process {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.SortedFunc(maps.Values(t.processes), func(a, b *Process) int { return strings.Compare(string(a.id), string(b.id)) })
}

// start launches a pending process, once.
func (t *Table) start(p *Process) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if p.Describe().State != engine.ProcessPending {
		return nil
	}
	if t.link == nil {
		return errDisconnected()
	}
	if err := p.change(func(r *record) { r.State = engine.ProcessRunning }); err != nil {
		return err
	}
	t.link.startPump(p)
	return nil
}

func (t *Table) guest() (*guestapi.Client, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.link == nil {
		return nil, errDisconnected()
	}
	return t.link.guest, nil
}

// HasEnded reports whether a process with that tag has exited, and nobody is still reading its output. One that ended
// with its VM does not count.
func (t *Table) HasEnded(tag string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, p := range t.processes {
		if r := p.snapshot(); r.Command.Tag == tag && r.Exit != nil && r.Exit.Status != engine.ExitUnknown {
			return p.readers.Load() == 0 && !p.owner.present()
		}
	}
	return false
}
