// Package process runs the user's commands, and keeps their output until a worker has it.
package process

import (
	"os"
	"slices"
	"sync"

	"example.com/space/engine"
	"example.com/space/engine/internal/guest/account"
	"example.com/space/engine/internal/guestapi"
)

// finishedKept is how many finished ids are remembered, so that a late signal or keystroke is no error.
const finishedKept = 1024

// Config is what processes are made with.
type Config struct {
	Reaper   *Reaper
	Accounts account.Database
	// Cgroup is the folder of the cgroup that processes are born into. Nil leaves them in the agent's.
	Cgroup *os.File
	// KernelLog is /dev/kmsg, which tells of the processes that are killed for lack of memory. It may be nil.
	KernelLog *os.File
	// AwaitBoot, if it is set, returns once the machine is ready for commands.
	AwaitBoot func()
}

// Table holds the processes whose exit no worker has recorded yet.
type Table struct {
	config Config
	kills  *killLog

	// starting is held across a start, so that an id starts once and none is under way after Hold.
	starting sync.Mutex
	released *sync.Cond
	held     bool
	closed   bool
	refusals int // counts the calls of RefuseWaiting

	mu        sync.Mutex
	processes map[engine.ProcessID]*Process
	finished  []engine.ProcessID
}

// NewTable returns an empty Table.
func NewTable(config Config) *Table {
	table := &Table{config: config, processes: map[engine.ProcessID]*Process{}}
	table.released = sync.NewCond(&table.starting)
	table.kills = followKills(config.KernelLog, table.tellTerminals)
	return table
}

// Start starts a process, or returns the one that has that id. One that cannot start is returned as ended.
func (t *Table) Start(spec guestapi.ProcessSpec, defaults account.Defaults) (*Process, error) {
	if err := spec.Validate(); err != nil {
		return nil, err
	}
	t.starting.Lock()
	defer t.starting.Unlock()
	before := t.refusals
	if t.config.AwaitBoot != nil {
		t.starting.Unlock() // a freeze must not wait for the boot
		t.config.AwaitBoot()
		t.starting.Lock()
	}
	for t.held && !t.closed {
		t.released.Wait()
	}
	if t.refusals != before {
		return nil, engine.Errorf(engine.CodeConflict, "process %s was meant for the VM that this one was restored from", spec.ID)
	}
	if existing, finished := t.lookup(spec.ID); existing != nil {
		return existing, nil
	} else if finished {
		return nil, engine.Errorf(engine.CodeConflict, "process %s has already run", spec.ID)
	}
	if t.closed {
		return nil, engine.Errorf(engine.CodeFailedPrecondition, "the sandbox is stopping: run `space restart` on it")
	}
	started := t.config.start(spec.CreateCommand, defaults, t.kills)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.processes[spec.ID] = started
	return started, nil
}

// Get returns a process whose output can still be read.
func (t *Table) Get(id engine.ProcessID) (*Process, error) {
	if found, _ := t.lookup(id); found != nil {
		return found, nil
	}
	return nil, engine.Errorf(engine.CodeNotFound, "the sandbox runs no process %.80s: see `space ps`", id)
}

// Control returns a process for signals and input. For a recently finished id, it returns a process that has ended.
func (t *Table) Control(id engine.ProcessID) (*Process, error) {
	if found, _ := t.lookup(id); found != nil {
		return found, nil
	}
	// A caller can learn a process's id before its start has completed.
	t.starting.Lock()
	found, finished := t.lookup(id)
	t.starting.Unlock()
	switch {
	case found != nil:
		return found, nil
	case finished:
		return endedProcess(engine.Exit{}), nil
	default:
		return t.Get(id)
	}
}

func (t *Table) lookup(id engine.ProcessID) (found *Process, finished bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	found = t.processes[id]
	return found, found == nil && slices.Contains(t.finished, id)
}

// Finish forgets a process, if it has ended. Whatever is still written to its output is thrown away.
func (t *Table) Finish(id engine.ProcessID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	found := t.processes[id]
	if found == nil || !found.output.complete() {
		return
	}
	found.output.discard()
	delete(t.processes, id)
	t.finished = append(t.finished, id)
	t.finished = t.finished[max(len(t.finished)-finishedKept, 0):]
}

// Hold makes starts wait until Release. A child born into a frozen cgroup would stall the agent, whose memory it borrows.
// Timeouts stand still meanwhile.
func (t *Table) Hold() { t.setHeld(true) }

// Release undoes Hold.
func (t *Table) Release() { t.setHeld(false) }

func (t *Table) setHeld(held bool) {
	t.admit(func() {
		t.held = held
		t.mu.Lock()
		defer t.mu.Unlock()
		for _, p := range t.processes {
			p.setFrozen(held)
		}
	})
}

// RefuseWaiting fails the starts that wait for Release, so that a command meant for one machine does not run in its clones.
func (t *Table) RefuseWaiting() { t.admit(func() { t.refusals++ }) }

// Close refuses all further starts.
func (t *Table) Close() { t.admit(func() { t.closed = true }) }

func (t *Table) admit(change func()) {
	t.starting.Lock()
	defer t.starting.Unlock()
	change()
	t.released.Broadcast()
}
