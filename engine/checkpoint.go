package engine

import (
	"encoding/json"
	"slices"
)

// Turn numbers a sandbox's checkpoints, from 0.
type Turn int

// CheckpointKind says when a checkpoint was taken.
type CheckpointKind string

// The kinds of checkpoint.
const (
	// CheckpointStart is from before an agent's first prompt.
	CheckpointStart CheckpointKind = "start"
	CheckpointTurn  CheckpointKind = "turn"
	// CheckpointRewind holds what a rewind replaced.
	CheckpointRewind CheckpointKind = "rewind"
)

// The limits on a sandbox's checkpoints. Beyond the first two, they are thinned.
const (
	MaxCheckpoints     = 200
	CheckpointBudget   = 10 << 30
	MaxCheckpointBytes = 64 << 10
)

// Checkpoint makes a snapshot a part of its sandbox's timeline. Such a snapshot does not count against the organization's
// limit, is thinned with age, and is deleted with the sandbox. Its texts may come from a guest: escape them.
type Checkpoint struct {
	Turn       Turn           `json:"turn,omitempty" readOnly:"true" doc:"Left out for the first, which is 0."`
	AddedBytes int64          `json:"added_bytes,omitempty" readOnly:"true" doc:"An estimate of what it does not share with the snapshot before it."`
	Kind       CheckpointKind `json:"kind" enum:"start,turn,rewind"`
	After      *Turn          `json:"after,omitempty" doc:"The checkpoint that this state descends from."`
	RewoundTo  *Turn          `json:"rewound_to,omitempty" doc:"For the kind rewind: the checkpoint that the sandbox went back to."`
	Agent      string         `json:"agent,omitempty"`
	Prompt     string         `json:"prompt,omitempty"`
	FileCount  int            `json:"file_count,omitempty"`
	Files      []string       `json:"files,omitempty" doc:"The first of the files that the turn changed."`
	Hosts      []string       `json:"hosts,omitempty" doc:"Those that the sandbox reached during the turn."`
	Changes    string         `json:"changes,omitempty" doc:"Names the client's own record of the turn's changes."`
}

func (c *Checkpoint) validate() error {
	if c == nil {
		return nil
	}
	if !slices.Contains([]CheckpointKind{CheckpointStart, CheckpointTurn, CheckpointRewind}, c.Kind) {
		return Errorf(CodeInvalidRequest, "%.40q is not a kind of checkpoint: give start, turn or rewind", c.Kind)
	}
	if text, _ := json.Marshal(c); len(text) > MaxCheckpointBytes {
		return Errorf(CodeInvalidRequest, "the checkpoint's description is over the limit of %d KiB", MaxCheckpointBytes>>10)
	}
	return nil
}
