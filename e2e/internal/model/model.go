// Package model says what sandboxes may hold after commands that ran at the same time: they must have taken effect one
// by one, in some order. It keeps every world that explains all the results so far.
package model

import (
	"fmt"
	"maps"
	"slices"

	"example.com/space/engine"
)

// Verb is what a Step does.
type Verb string

// The verbs. The first three run a command in the guest.
const (
	Count    Verb = "count"
	Write    Verb = "write"
	Read     Verb = "read"
	Pause    Verb = "pause"
	Suspend  Verb = "suspend"
	Wake     Verb = "wake"
	Snapshot Verb = "snapshot"
	Rollback Verb = "rollback"
	Fork     Verb = "fork"
	Restart  Verb = "restart"
	Delete   Verb = "rm"
)

// InGuest reports whether the verb runs a command.
func (v Verb) InGuest() bool { return v == Count || v == Write || v == Read }

// Contents is what a sandbox holds: a number in a process's memory, and one in a file.
type Contents struct{ Memory, Disk int }

// Step is one command and its result.
type Step struct {
	Verb    Verb
	Sandbox string
	// Value is what Count adds or Write stores.
	Value int
	// Other is the snapshot that is made or rolled back to, or the child.
	Other  string
	Failed bool
	// Saw is what Read printed. Count prints only the memory.
	Saw Contents
}

type sandbox struct {
	Contents
	State engine.SandboxState
}

type world struct {
	sandboxes map[string]sandbox
	snapshots map[string]Contents
}

func (w world) clone() world { return world{maps.Clone(w.sandboxes), maps.Clone(w.snapshots)} }

// Model is the worlds that are still possible.
type Model struct{ worlds []world }

// New starts with one running sandbox that holds zeros.
func New(id string) *Model {
	return &Model{[]world{{map[string]sandbox{id: {State: engine.StateRunning}}, map[string]Contents{}}}}
}

func (m *Model) String() string { return fmt.Sprintf("%+v", m.worlds) }

// Apply takes steps that ran at the same time. If no order explains them, it returns false and changes nothing.
func (m *Model) Apply(steps ...Step) bool {
	distinct := map[string]world{}
	for _, before := range m.worlds {
		for _, after := range before.inAnyOrder(steps, steps) {
			distinct[fmt.Sprint(after)] = after
		}
	}
	return m.keep(slices.Collect(maps.Values(distinct)))
}

// Observe is Apply for a list of all the sandboxes.
func (m *Model) Observe(states map[string]engine.SandboxState) bool {
	return m.keep(slices.DeleteFunc(slices.Clone(m.worlds), func(w world) bool {
		return !maps.EqualFunc(w.sandboxes, states, func(s sandbox, state engine.SandboxState) bool { return s.State == state })
	}))
}

func (m *Model) keep(worlds []world) bool {
	if len(worlds) > 0 {
		m.worlds = worlds
	}
	return len(worlds) > 0
}

func (w world) inAnyOrder(left, all []Step) (worlds []world) {
	if len(left) == 0 {
		return []world{w}
	}
	for i, step := range left {
		for _, next := range w.outcomes(step, all) {
			worlds = append(worlds, next.inAnyOrder(slices.Delete(slices.Clone(left), i, i+1), all)...)
		}
	}
	return worlds
}

// outcomes is empty if the step cannot have had its result in this world.
func (w world) outcomes(step Step, all []Step) []world {
	box, exists := w.sandboxes[step.Sandbox]
	refused := !exists || step.Verb == Pause && box.State == engine.StateSuspended
	switch {
	case refused && step.Failed:
		return []world{w}
	case refused:
		return nil
	case step.Failed && step.Verb.InGuest() && slices.ContainsFunc(all, step.isCutOffBy):
		return []world{w, w.after(step)}
	case step.Failed:
		return nil
	}
	next := w.after(step)
	if now := next.sandboxes[step.Sandbox]; step.Verb == Read && step.Saw != now.Contents || step.Verb == Count && step.Saw.Memory != now.Memory {
		return nil
	}
	return []world{next}
}

func (s Step) isCutOffBy(other Step) bool {
	return other.Sandbox == s.Sandbox && (other.Verb == Restart || other.Verb == Rollback || other.Verb == Delete)
}

func (w world) after(step Step) world {
	w = w.clone()
	box := w.sandboxes[step.Sandbox]
	switch step.Verb {
	case Count:
		box.Memory, box.State = box.Memory+step.Value, engine.StateRunning
	case Write:
		box.Disk, box.State = step.Value, engine.StateRunning
	case Read, Wake:
		box.State = engine.StateRunning
	case Pause:
		box.State = engine.StatePaused
	case Suspend:
		box.State = engine.StateSuspended
	case Snapshot:
		w.snapshots[step.Other] = box.Contents
	case Rollback:
		box = sandbox{w.snapshots[step.Other], engine.StateRunning}
	case Fork:
		w.sandboxes[step.Other] = sandbox{box.Contents, engine.StateRunning}
	case Restart:
		box.Memory, box.State = 0, engine.StateRunning
	case Delete:
		delete(w.sandboxes, step.Sandbox)
		return w
	}
	w.sandboxes[step.Sandbox] = box
	return w
}
