package workerapi

import (
	"context"
	"io"
	"time"

	"example.com/space/engine"
)

// Sandboxes starts, saves and ends a worker's sandboxes. A generation older than the worker's is CodeConflict.
type Sandboxes interface {
	// Start returns once the sandbox runs at the spec's generation and takes commands. One that runs at an older
	// generation is stopped first; a spec older than the worker's is CodeConflict.
	// A paused or suspended one boots from its disk. A failed create leaves nothing behind.
	Start(ctx context.Context, spec SandboxSpec) error
	// Pause stops a running sandbox's CPUs.
	Pause(ctx context.Context, step Step) error
	// Suspend returns once the sandbox is saved durably, in a cluster also in the shared store, and has no VM.
	// If it fails, the sandbox is unchanged.
	Suspend(ctx context.Context, step Step) (Saved, error)
	// Wake returns once a paused or suspended sandbox takes commands. A worker that lacks it, or has an older
	// generation of it than spec.From, fetches that. If it fails, the sandbox is unchanged.
	Wake(ctx context.Context, spec SandboxSpec) (SandboxReport, error)
	// Snapshot saves a running, paused or suspended sandbox, and leaves it in that phase.
	Snapshot(ctx context.Context, spec SnapshotSpec) (Saved, error)
	// Restore runs the snapshot spec.From as a new sandbox if spec.Create is set, and otherwise in place of what the
	// sandbox is now. If it fails, the sandbox is unchanged.
	Restore(ctx context.Context, spec SandboxSpec) (SandboxReport, error)
	// Stop syncs the sandbox's disk and ends its VM. An unknown or stopped sandbox is no error.
	Stop(ctx context.Context, id engine.SandboxID) error
	// Delete ends the sandbox and drops its disk. An unknown sandbox is no error.
	Delete(ctx context.Context, id engine.SandboxID) error
	// SoftDelete is Delete that keeps the sandbox's disk for a Start with Source.Deleted. It reports whether the
	// worker has that disk now. The worker erases such disks by itself when it needs the space.
	SoftDelete(ctx context.Context, id engine.SandboxID) (kept bool, err error)
	// Evict drops the worker's copy of a sandbox that has moved away, unless its generation is step's or later.
	Evict(ctx context.Context, step Step) error
	// Inspect returns the sandbox's state now, or CodeNotFound.
	Inspect(ctx context.Context, id engine.SandboxID) (SandboxReport, error)
	// SetNetwork returns once the rules are in force, and the connections that they revoke are closed.
	SetNetwork(ctx context.Context, id engine.SandboxID, network Network) error
	// Update changes a running sandbox. In any other phase it is CodeFailedPrecondition.
	Update(ctx context.Context, update LiveUpdate) error
	// Console returns what is kept of the serial console, and with follow what comes, until ctx ends.
	Console(ctx context.Context, id engine.SandboxID, follow bool) (io.ReadCloser, error)
	// NetworkLog is Console for the gateway's decisions, each an engine.NetworkDecision on a line of JSON.
	NetworkLog(ctx context.Context, id engine.SandboxID, follow bool) (io.ReadCloser, error)
	// Stats samples those of the sandboxes that have a VM, from outside, which does not count as activity.
	// A first call takes a moment, to measure the load.
	Stats(ctx context.Context, ids []engine.SandboxID) ([]engine.SandboxStats, error)
}

// Generation counts the activations of a sandbox from 1, and lets a worker refuse calls from earlier ones.
type Generation int64

// SandboxSpec is all that a worker needs to run a sandbox.
type SandboxSpec struct {
	ID         engine.SandboxID `json:"id"`
	Generation Generation       `json:"generation"`
	// Create makes the disk from the template if there is none. Otherwise a missing disk is CodeNotFound.
	Create    bool              `json:"create"`
	Name      string            `json:"name,omitempty"`
	Template  Release           `json:"template"`
	Resources engine.Resources  `json:"resources"`
	Env       map[string]string `json:"env,omitempty"`
	Network   Network           `json:"network"`
	Volumes   []VolumeSpec      `json:"volumes,omitempty"`
	// From is for Wake and Restore, and for the Start of a suspended or a deleted sandbox.
	From Source `json:"from,omitzero"`
}

// Release is a template's release. Its root filesystem is in the blob store, under blob.ChainKey.
type Release struct {
	Digest   engine.Digest   `json:"digest"`
	Manifest engine.Manifest `json:"manifest"`
}

// Step names the sandbox that an operation acts on, and the conditions for acting.
type Step struct {
	ID         engine.SandboxID `json:"id"`
	Generation Generation       `json:"generation"`
	// IdleSince, if set, makes the call fail with ErrActive if the sandbox has been used after it.
	IdleSince time.Time `json:"idle_since,omitzero"`
	// Reason is what attached clients are told of a suspend.
	Reason engine.SuspendReason `json:"reason,omitempty"`
}

// LiveUpdate is what can change while a sandbox runs. A zero field changes nothing, and neither does a smaller disk.
type LiveUpdate struct {
	ID      engine.SandboxID `json:"id"`
	Name    string           `json:"name,omitempty"`
	DiskMiB int              `json:"disk_mib,omitempty"`
}

// SnapshotSpec is a snapshot to take.
type SnapshotSpec struct {
	Step
	Snapshot engine.SnapshotID `json:"snapshot"`
	// Ephemeral is for a fork: the snapshot is not synced or shared, and need not outlive the worker's host.
	Ephemeral bool `json:"fleeting,omitempty"`
	// Previous is optional: an earlier snapshot of the sandbox. If the worker has it, it uploads only what changed since.
	Previous Source `json:"previous,omitzero"`
	// Suspended is where the shared store has the sandbox, if it does. A worker that lacks it, as after a restore, saves that.
	Suspended *Shared `json:"suspended,omitempty"`
}

// Saved describes a suspended sandbox or a snapshot.
type Saved struct {
	// Bytes is how much differs from the template.
	Bytes int64 `json:"bytes"`
	// Added is how much of a snapshot differs from its sandbox's previous one.
	Added int64 `json:"added,omitempty"`
	// Shared is nil without a shared store.
	Shared *Shared `json:"shared,omitempty"`
}

// Source is what a sandbox is restored from.
type Source struct {
	// Snapshot is empty for a sandbox's own suspended state.
	Snapshot engine.SnapshotID `json:"snapshot,omitempty"`
	// DiskOnly boots the snapshot's disk, and leaves its memory unused.
	DiskOnly bool `json:"disk_only,omitempty"`
	// Deleted is the soft-deleted sandbox whose disk a new one boots on.
	Deleted engine.SandboxID `json:"deleted,omitempty"`
	// Shared is where a worker that lacks it finds it.
	Shared *Shared `json:"shared,omitempty"`
}

// Suspended returns Shared if that is the sandbox's own suspended state, and otherwise nil.
func (s Source) Suspended() *Shared {
	if s.Snapshot != "" || s.Deleted != "" {
		return nil
	}
	return s.Shared
}
