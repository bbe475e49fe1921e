// Package timeline keeps a sandbox's checkpoints: one for each turn of its agent, and one before each rewind.
package timeline

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"example.com/space/engine"
	"example.com/space/engine/client"
)

// Timeline is a sandbox's checkpoints, oldest first. After a rewind they form a tree.
type Timeline []engine.Snapshot

// Load returns the checkpoints that can be used.
func Load(ctx context.Context, api *client.Client, sandbox engine.SandboxID) (Timeline, error) {
	all, err := api.Checkpoints(ctx, sandbox)
	all = slices.DeleteFunc(all, func(s engine.Snapshot) bool { return s.Checkpoint == nil })
	slices.SortFunc(all, func(a, b engine.Snapshot) int { return int(a.Checkpoint.Turn - b.Checkpoint.Turn) })
	return all, err
}

// Find returns a turn's checkpoint.
func (t Timeline) Find(turn engine.Turn) (engine.Snapshot, error) {
	if i := slices.IndexFunc(t, func(s engine.Snapshot) bool { return s.Checkpoint.Turn == turn }); i >= 0 {
		return t[i], nil
	} else if len(t) > 0 && turn < t[len(t)-1].Checkpoint.Turn {
		return engine.Snapshot{}, fmt.Errorf("the checkpoint of turn %d is no longer kept: `space history` lists those that are", turn)
	}
	return engine.Snapshot{}, fmt.Errorf("there is no turn %d: `space history` lists the turns", turn)
}

// Position returns the checkpoint that the sandbox's present state descends from, or nil.
func (t Timeline) Position() *engine.Turn {
	if len(t) == 0 {
		return nil
	}
	newest := t[len(t)-1].Checkpoint
	if newest.RewoundTo != nil {
		return newest.RewoundTo
	}
	return &newest.Turn
}

// Lineage returns a checkpoint and those that it descends from, newest first. Past one that was thinned, it goes on with
// the next older.
func (t Timeline) Lineage(from *engine.Turn) (lineage Timeline) {
	for _, s := range slices.Backward(t) {
		if from != nil && s.Checkpoint.Turn <= *from {
			lineage, from = append(lineage, s), s.Checkpoint.After
		}
	}
	return lineage
}

// Has reports whether a turn is among the checkpoints.
func (t Timeline) Has(turn engine.Turn) bool {
	_, err := t.Find(turn)
	return err == nil
}

// Row is a checkpoint as lists show it. Its texts are not yet safe for a terminal.
type Row struct {
	engine.Snapshot
	// Current is set for the position, and Undone for a checkpoint that the present state does not descend from.
	Current bool `json:"current"`
	Undone  bool `json:"undone"`
}

// Rows are oldest first.
func (t Timeline) Rows() []Row {
	rows, lineage := make([]Row, len(t)), t.Lineage(t.Position())
	for i, s := range t {
		rows[i] = Row{Snapshot: s, Current: s.Checkpoint.Turn == *t.Position(), Undone: !lineage.Has(s.Checkpoint.Turn)}
	}
	return rows
}

// Number has a mark for the position.
func (r Row) Number() string {
	if r.Current {
		return fmt.Sprint(r.Checkpoint.Turn, " *")
	}
	return fmt.Sprint(r.Checkpoint.Turn)
}

// What is the prompt, or else why the checkpoint was taken.
func (r Row) What() string {
	switch c := r.Checkpoint; {
	case c.RewoundTo != nil:
		return fmt.Sprintf("(before the rewind to %d) %s", *c.RewoundTo, c.Prompt)
	case c.Kind == engine.CheckpointStart:
		return "(" + c.Agent + " starts)"
	case r.Undone:
		return "(undone) " + c.Prompt
	default:
		return c.Prompt
	}
}

// Files names the changed files, or counts them if they are many.
func (r Row) Files() string {
	if c := r.Checkpoint; c.FileCount > 2 {
		return english.Plural(c.FileCount, "file", "")
	}
	return strings.Join(r.Checkpoint.Files, ", ")
}
