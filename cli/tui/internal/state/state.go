// Package state is the engine's state as the dashboard knows it, and the feed that keeps it current.
package state

import (
	"example.com/space/engine"
)

// HistoryLength is how many samples of each sandbox are kept.
const HistoryLength = 90

// SecretKey identifies a secret, whose name is unique only in its scope.
type SecretKey struct {
	Name  string
	Scope engine.SecretScope
}

// State is built from the engine's changes. It belongs to the dashboard's loop, and screens only read it.
type State struct {
	Status    engine.Status
	Sandboxes map[engine.SandboxID]engine.Sandbox
	Templates map[engine.TemplateRef]engine.Template // by name and tag
	Builds    map[engine.BuildID]engine.Build
	Snapshots map[engine.SnapshotID]engine.Snapshot
	Secrets   map[SecretKey]engine.Secret
	// History holds the samples, oldest first, of the sandboxes that have a VM.
	History map[engine.SandboxID][]engine.SandboxStats

	// Connections counts the times that the state arrived whole. A screen with a stream of its own reopens it when this rises.
	Connections int
	// Lost is why the engine cannot be reached. The rest then stays as it last was.
	Lost error
}

// New returns a State that is still loading.
func New() *State {
	return &State{
		Sandboxes: map[engine.SandboxID]engine.Sandbox{},
		Templates: map[engine.TemplateRef]engine.Template{},
		Builds:    map[engine.BuildID]engine.Build{},
		Snapshots: map[engine.SnapshotID]engine.Snapshot{},
		Secrets:   map[SecretKey]engine.Secret{},
		History:   map[engine.SandboxID][]engine.SandboxStats{},
	}
}

// Online reports whether the state is current.
func (w *State) Online() bool { return w.Connections > 0 && w.Lost == nil }

// Stats is a sandbox's latest sample.
func (w *State) Stats(id engine.SandboxID) (engine.SandboxStats, bool) {
	history := w.History[id]
	if len(history) == 0 {
		return engine.SandboxStats{}, false
	}
	return history[len(history)-1], true
}

// Apply folds in one change.
func (w *State) Apply(c engine.Change) {
	switch {
	case c.Sandbox != nil:
		put(w.Sandboxes, c.Sandbox.ID, *c.Sandbox, c.Removed || c.Sandbox.State == engine.StateDeleted)
	case c.Template != nil:
		put(w.Templates, engine.TemplateRef{Name: c.Template.Name, Tag: c.Template.Tag}, *c.Template, c.Removed)
	case c.Build != nil:
		put(w.Builds, c.Build.ID, *c.Build, c.Removed)
	case c.Snapshot != nil:
		put(w.Snapshots, c.Snapshot.ID, *c.Snapshot, c.Removed)
	case c.Secret != nil:
		put(w.Secrets, SecretKey{c.Secret.Name, c.Secret.Scope}, *c.Secret, c.Removed)
	case c.Status != nil:
		w.Status = *c.Status
	case c.Type == engine.ChangeStats:
		w.record(c.Stats)
	case c.Type == engine.ChangeSynced:
		w.Connections++
		w.Lost = nil
	}
}

func put[K comparable, V any](objects map[K]V, key K, value V, removed bool) {
	if removed {
		delete(objects, key)
	} else {
		objects[key] = value
	}
}

// record forgets the sandboxes that were not sampled: they have no VM.
func (w *State) record(samples []engine.SandboxStats) {
	histories := make(map[engine.SandboxID][]engine.SandboxStats, len(samples))
	for _, sample := range samples {
		history := w.History[sample.ID]
		if len(history) == HistoryLength {
			history = history[:copy(history, history[1:])]
		}
		histories[sample.ID] = append(history, sample)
	}
	w.History = histories
}
