// Package model checks that concurrent commands on sandboxes took effect one by one, in some order. It keeps every
// candidate state that explains all the results so far.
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

type candidate struct {
	sandboxes map[string]sandbox
	snapshots map[string]Contents
}

func (c candidate) clone() candidate {
	return candidate{maps.Clone(c.sandboxes), maps.Clone(c.snapshots)}
}

// Model holds the candidate states that are still possible.
type Model struct{ candidates []candidate }

// New starts with one running sandbox that holds zeros.
func New(id string) *Model {
	return &Model{[]candidate{{map[string]sandbox{id: {State: engine.StateRunning}}, map[string]Contents{}}}}
}

func (m *Model) String() string { return fmt.Sprintf("%+v", m.candidates) }

// Apply takes steps that ran at the same time. If no order explains them, it returns false and changes nothing.
func (m *Model) Apply(steps ...Step) bool {
	distinct := map[string]candidate{}
	for _, before := range m.candidates {
		for _, after := range before.inAnyOrder(steps, steps) {
			distinct[fmt.Sprint(after)] = after
		}
	}
	return m.keep(slices.Collect(maps.Values(distinct)))
}

// Observe is Apply for a list of all the sandboxes.
func (m *Model) Observe(states map[string]engine.SandboxState) bool {
	return m.keep(slices.DeleteFunc(slices.Clone(m.candidates), func(c candidate) bool {
		return !maps.EqualFunc(c.sandboxes, states, func(s sandbox, state engine.SandboxState) bool { return s.State == state })
	}))
}

func (m *Model) keep(candidates []candidate) bool {
	if len(candidates) > 0 {
		m.candidates = candidates
	}
	return len(candidates) > 0
}

func (c candidate) inAnyOrder(left, all []Step) (candidates []candidate) {
	if len(left) == 0 {
		return []candidate{c}
	}
	for i, step := range left {
		for _, next := range c.outcomes(step, all) {
			candidates = append(candidates, next.inAnyOrder(slices.Delete(slices.Clone(left), i, i+1), all)...)
		}
	}
	return candidates
}

// outcomes is empty if the step cannot have had its result in this candidate state.
func (c candidate) outcomes(step Step, all []Step) []candidate {
	box, exists := c.sandboxes[step.Sandbox]
	refused := !exists || step.Verb == Pause && box.State == engine.StateSuspended
	switch {
	case refused && step.Failed:
		return []candidate{c}
	case refused:
		return nil
	case step.Failed && step.Verb.InGuest() && slices.ContainsFunc(all, step.isCutOffBy):
		return []candidate{c, c.after(step)}
	case step.Failed:
		return nil
	}
	next := c.after(step)
	if now := next.sandboxes[step.Sandbox]; step.Verb == Read && step.Saw != now.Contents || step.Verb == Count && step.Saw.Memory != now.Memory {
		return nil
	}
	return []candidate{next}
}

func (s Step) isCutOffBy(other Step) bool {
	return other.Sandbox == s.Sandbox && (other.Verb == Restart || other.Verb == Rollback || other.Verb == Delete)
}

func (c candidate) after(step Step) candidate {
	c = c.clone()
	box := c.sandboxes[step.Sandbox]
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
		c.snapshots[step.Other] = box.Contents
	case Rollback:
		box = sandbox{c.snapshots[step.Other], engine.StateRunning}
	case Fork:
		c.sandboxes[step.Other] = sandbox{box.Contents, engine.StateRunning}
	case Restart:
		box.Memory, box.State = 0, engine.StateRunning
	case Delete:
		delete(c.sandboxes, step.Sandbox)
		return c
	}
	c.sandboxes[step.Sandbox] = box
	return c
}
