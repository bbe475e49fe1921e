package engine

import "time"

// ChangeType says which field of a Change is set.
type ChangeType string

// The types of Change.
const (
	ChangeSandbox ChangeType = "sandbox"
	// ChangeOperation is an operation that has finished. Each is sent once.
	ChangeOperation ChangeType = "operation"
	ChangeTemplate  ChangeType = "template"
	ChangeBuild     ChangeType = "build"
	ChangeSnapshot  ChangeType = "snapshot"
	ChangeVolume    ChangeType = "volume"
	ChangeSecret    ChangeType = "secret"
	ChangeStatus    ChangeType = "status"
	// ChangeStats holds a sample of every sandbox that has a VM, which may be none.
	ChangeStats ChangeType = "stats"
	// ChangeSynced comes once, after the current state if the client asked for that. No later change is missed.
	ChangeSynced ChangeType = "synced"
)

// Change is one event of the engine's stream: the whole current state of one object. Short-lived states may be skipped.
type Change struct {
	Type      ChangeType     `json:"type"`
	Time      time.Time      `json:"time"`
	Removed   bool           `json:"removed,omitempty" doc:"The object was deleted. The event shows its last state."`
	Sandbox   *Sandbox       `json:"sandbox,omitempty"`
	Operation *Operation     `json:"operation,omitempty"`
	Template  *Template      `json:"template,omitempty"`
	Build     *Build         `json:"build,omitempty"`
	Snapshot  *Snapshot      `json:"snapshot,omitempty"`
	Volume    *Volume        `json:"volume,omitempty"`
	Secret    *Secret        `json:"secret,omitempty"`
	Status    *Status        `json:"status,omitempty"`
	Stats     []SandboxStats `json:"stats,omitzero"`
}

// KeepAliveInterval is the longest that the stream of changes stays silent.
const KeepAliveInterval = 15 * time.Second
