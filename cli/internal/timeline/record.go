package timeline

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/space/cli/internal/workspace"
	"example.com/space/engine"
	"example.com/space/engine/client"
	"example.com/space/engine/lib/termtext"
)

// These bound what a guest can put into a checkpoint's description.
const (
	maxPromptRunes = 1000
	maxItems       = 20
	maxItemRunes   = 120
	// markTimeout is how long a guest can hold a checkpoint up.
	markTimeout = 30 * time.Second
)

// Recorder takes a sandbox's checkpoints.
type Recorder struct {
	API     *client.Client
	Sandbox engine.SandboxID
	// Workspace is optional. Without it, no changes are recorded.
	Workspace *workspace.Workspace
}

// Record takes a checkpoint, and adds to its description what has happened since the last.
func (r Recorder) Record(ctx context.Context, checkpoint engine.Checkpoint) (engine.Snapshot, error) {
	earlier, err := Load(ctx, r.API, r.Sandbox)
	if err != nil {
		return engine.Snapshot{}, err
	}
	checkpoint.After, checkpoint.Prompt = earlier.Position(), plain(strings.Join(strings.Fields(checkpoint.Prompt), " "), maxPromptRunes)
	if len(earlier) > 0 && checkpoint.Kind != engine.CheckpointStart {
		r.addHosts(ctx, &checkpoint, earlier[len(earlier)-1].CreatedAt)
	}
	if r.Workspace != nil {
		r.addChanges(ctx, &checkpoint, earlier.Lineage(checkpoint.After))
	}
	started, err := r.API.CreateSnapshot(ctx, r.Sandbox, engine.CreateSnapshot{Checkpoint: &checkpoint})
	if err == nil {
		_, err = r.API.Wait(ctx, started.OperationRef)
	}
	if err != nil {
		return engine.Snapshot{}, err
	}
	return r.API.Snapshot(ctx, started.SnapshotID)
}

// plain makes a guest's text safe for whoever reads the history.
func plain(text string, runes int) string {
	return fmt.Sprintf("%.*s", runes, termtext.Line(fmt.Sprintf("%.*s", runes, text)))
}

func addItem(list *[]string, item string) {
	if item = plain(item, maxItemRunes); len(*list) < maxItems && !slices.Contains(*list, item) {
		*list = append(*list, item)
	}
}

func (r Recorder) addHosts(ctx context.Context, checkpoint *engine.Checkpoint, since time.Time) {
	for decision, err := range r.API.NetworkLog(ctx, r.Sandbox, false) {
		// After an error, the checkpoint matters more than its description.
		if err == nil && decision.Action == engine.NetworkAllow && decision.Port != 0 && !decision.Time.Before(since) {
			addItem(&checkpoint.Hosts, decision.Host)
		}
	}
}

func (r Recorder) addChanges(ctx context.Context, checkpoint *engine.Checkpoint, lineage Timeline) {
	ctx, cancel := context.WithTimeout(ctx, markTimeout)
	defer cancel()
	var earlier workspace.MarkID
	if i := slices.IndexFunc(lineage, func(s engine.Snapshot) bool { return s.Checkpoint.Changes != "" }); i >= 0 {
		earlier = workspace.MarkID(lineage[i].Checkpoint.Changes)
	}
	if mark, changes, err := r.Workspace.Mark(ctx, earlier); err == nil { // or else the next turn has them
		checkpoint.Changes, checkpoint.FileCount = string(mark), len(changes)
		for _, change := range changes[:min(len(changes), maxItems)] {
			addItem(&checkpoint.Files, change.Path)
		}
	}
}
