package process

import (
	"context"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/worker/outputlog"
	"example.com/space/engine/lib/durable"
)

// The record in a process's folder, which also holds the segments of its output.
const (
	recordFile   = "process.json"
	recordFormat = 1
)

// Process is one command.
type Process struct {
	table   *Table
	id      engine.ProcessID
	dir     string
	output  *outputlog.Log
	owner   *owner
	readers atomic.Int32

	// settled closes once the process has a pid or an exit.
	settled chan struct{}
	settle  func()

	mu     sync.Mutex
	record record
}

type record struct {
	// Command loses its environment once the process has started.
	Command   engine.CreateCommand `json:"command"`
	State     engine.ProcessState  `json:"state"`
	PID       int                  `json:"pid"`
	Released  bool                 `json:"released"`
	Exit      *engine.Exit         `json:"exit,omitempty"`
	CreatedAt time.Time            `json:"created_at"`
	EndedAt   *time.Time           `json:"ended_at,omitempty"`
	// OutputOpen is set after the exit, for as long as processes that it started hold its output open.
	OutputOpen bool `json:"output_open,omitempty"`
}

// expectsOutput reports whether the guest's agent has the process, and output must be collected from it.
func (r record) expectsOutput() bool { return r.State == engine.ProcessRunning || r.OutputOpen }

func (t *Table) newProcess(id engine.ProcessID, r record) *Process {
	dir := filepath.Join(t.dir, string(id))
	p := &Process{
		table: t, id: id, dir: dir, record: r, output: outputlog.New(dir, keptOutputBytes), owner: newOwner(),
		settled: make(chan struct{}),
	}
	p.settle = sync.OnceFunc(func() { close(p.settled) })
	return p
}

func (t *Table) load(id engine.ProcessID) (*Process, error) {
	r, err := durable.ReadRecord[record](filepath.Join(t.dir, string(id), recordFile), recordFormat)
	if err != nil {
		return nil, err
	}
	p := t.newProcess(id, r)
	if p.output, err = outputlog.Open(p.dir, keptOutputBytes); err != nil {
		return nil, err
	}
	if r.PID != 0 || r.Exit != nil {
		p.settle()
	}
	if r.Exit != nil {
		p.output.End()
	} else if r.State == engine.ProcessRunning && !r.Released {
		_, end := p.output.Last()
		p.owner.disconnect(p.owner.acquire(end)) // the owner was disconnected when the last engine process ended
		p.owner.stopGrace()
	}
	return p, nil
}

func (p *Process) save() error {
	p.table.bumpRevision()
	return durable.WriteRecord(filepath.Join(p.dir, recordFile), recordFormat, p.record)
}

func (p *Process) change(edit func(*record)) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	before := p.record
	edit(&p.record)
	err := p.save()
	if err != nil {
		p.record = before
	}
	return err
}

func (p *Process) snapshot() record {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.record
}

// finish records the end of the output, and the exit unless there is one already.
func (p *Process) finish(exit engine.Exit) { p.recordExit(exit, false) }

// recordExit keeps the first exit that it is given. Readers get it even if it cannot be saved, as on a full disk.
func (p *Process) recordExit(exit engine.Exit, outputOpen bool) {
	p.mu.Lock()
	first := p.record.Exit == nil
	if first {
		p.record.State, p.record.Exit, p.record.EndedAt, p.record.Command.Env = engine.ProcessExited, &exit, new(time.Now().UTC()), nil
	}
	if first || p.record.OutputOpen != outputOpen {
		p.record.OutputOpen = outputOpen
		if err := p.save(); err != nil {
			p.table.log.Warn("cannot record a process's exit", "process", p.id, "error", err)
		}
	}
	p.mu.Unlock()
	p.output.End()
	p.settle()
}

func (p *Process) unread(endedAt time.Time) bool {
	return p.readers.Load() == 0 && time.Since(endedAt) > ownerGrace
}

// Describe returns the process as the API shows it.
func (p *Process) Describe() engine.Process {
	r := p.snapshot()
	described := engine.Process{
		ID: p.id, PID: r.PID, Command: r.Command.Command, State: r.State, CreatedAt: r.CreatedAt, EndedAt: r.EndedAt,
		Cwd: orNull(r.Command.Cwd), User: orNull(r.Command.User), Tag: orNull(r.Command.Tag),
		Stdin: r.Command.Stdin, Terminal: r.Command.PTY != nil, OutputOpen: r.OutputOpen,
	}
	if r.Exit != nil {
		described.ExitCode, described.ExitStatus, described.ExitReason = new(r.Exit.Code), r.Exit.Status, r.Exit.Reason
	}
	return described
}

func orNull(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// Signal signals the process's group. A pending process is canceled by it, and never starts.
func (p *Process) Signal(ctx context.Context, signal engine.Signal) error {
	p.table.mu.Lock() // keeps it from starting meanwhile
	if p.snapshot().State == engine.ProcessPending {
		p.finish(engine.Exit{Code: 128 + int(signal), Status: engine.ExitSignaled})
	}
	p.table.mu.Unlock()
	if err := p.awaitSettled(ctx); err != nil || p.snapshot().Exit != nil {
		return err
	}
	guest, err := p.table.guest()
	if err != nil {
		return err
	}
	if err := guest.Signal(ctx, p.id, signal); engine.CodeOf(err) != engine.CodeNotFound {
		return err
	}
	return nil // it has only just ended
}

func (p *Process) awaitSettled(ctx context.Context) error {
	select {
	case <-p.settled:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Release stops the process from waiting for its owner, who has detached on purpose.
func (p *Process) Release() error {
	p.owner.release()
	if p.snapshot().Exit != nil {
		return nil
	}
	return p.change(func(r *record) { r.Released = true })
}
