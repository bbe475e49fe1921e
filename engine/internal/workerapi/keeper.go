package workerapi

import (
	"context"
	"errors"
	"slices"
	"time"

	"example.com/space/engine"
)

// Keeper puts sandboxes to sleep and saves them, and keeps snapshots and volumes. Every call can be repeated with the
// same result. A generation older than the worker's is CodeConflict.
type Keeper interface {
	// Pause stops a running sandbox's CPUs.
	Pause(ctx context.Context, step Step) error
	// Suspend returns once the sandbox is saved durably, in a cluster also in the shared store, and has no VM.
	// If it fails, the sandbox is as it was.
	Suspend(ctx context.Context, step Step) (Saved, error)
	// Wake returns once a paused or suspended sandbox takes commands. A worker that lacks it, or has an older
	// generation of it than spec.From, fetches that. If it fails, the sandbox is as it was.
	Wake(ctx context.Context, spec SandboxSpec) (SandboxReport, error)
	// Snapshot saves a running, paused or suspended sandbox, and leaves it in that phase.
	Snapshot(ctx context.Context, spec SnapshotSpec) (Saved, error)
	// Restore runs the snapshot spec.From as a new sandbox if spec.Create is set, and otherwise in place of what the
	// sandbox is now. If it fails, the sandbox is as it was.
	Restore(ctx context.Context, spec SandboxSpec) (SandboxReport, error)
	// SoftDelete is Worker.Delete that keeps the sandbox's disk for a Start with Source.Deleted. It reports whether the
	// worker has that disk now. The worker erases such disks by itself when it needs their room.
	SoftDelete(ctx context.Context, id engine.SandboxID) (kept bool, err error)
	// EraseDeleted drops the disks that SoftDelete kept, and estimates the bytes freed. An unknown sandbox is no error.
	EraseDeleted(ctx context.Context, ids []engine.SandboxID) (int64, error)
	// Evict drops the worker's copy of a sandbox that has moved away, unless its generation is step's or later.
	Evict(ctx context.Context, step Step) error
	// DeleteSnapshot drops the worker's copy, if it has one. Sandboxes that were made from it carry on.
	DeleteSnapshot(ctx context.Context, id engine.SnapshotID) error
	// ShareVolume puts a volume that no sandbox has in the shared store.
	ShareVolume(ctx context.Context, id engine.VolumeID) (Shared, error)
	// DeleteVolume drops the worker's copy, if it has one. One that a sandbox there has is CodeConflict.
	DeleteVolume(ctx context.Context, id engine.VolumeID) error
	// Usage measures the pool. Items have no Name, and a shape's ID is its release's digest.
	Usage(ctx context.Context) (engine.WorkerUsage, error)
	// Stats samples those of the sandboxes that have a VM, from outside: it is no use of them. A first call takes a moment, to measure the load.
	Stats(ctx context.Context, ids []engine.SandboxID) ([]engine.SandboxStats, error)
}

// Step is one operation's hold on a sandbox.
type Step struct {
	ID         engine.SandboxID `json:"id"`
	Generation Generation       `json:"generation"`
	// IdleSince, if set, makes the call fail with ErrActive if the sandbox has been used after it.
	IdleSince time.Time `json:"idle_since,omitzero"`
	// Reason is what attached clients are told of a suspend.
	Reason engine.SuspendReason `json:"reason,omitempty"`
}

// SnapshotSpec is a snapshot to take.
type SnapshotSpec struct {
	Step
	Snapshot engine.SnapshotID `json:"snapshot"`
	// Fleeting is for a fork: the snapshot is not synced or shared, and need not outlive the worker's host.
	Fleeting bool `json:"fleeting,omitempty"`
}

// Saved describes a suspended sandbox or a snapshot.
type Saved struct {
	// Bytes is how much differs from the template.
	Bytes int64 `json:"bytes"`
	// Shared is nil without a shared store.
	Shared *Shared `json:"shared,omitempty"`
}

// Shared is something in the shared store.
type Shared struct {
	// Prefix starts the keys of its own blobs.
	Prefix string `json:"prefix"`
	// Digest is that of the manifest, which has the digests of all the rest.
	Digest engine.Digest `json:"digest"`
	// Generation is that of the sandbox when it was saved.
	Generation Generation `json:"generation,omitempty"`
}

// Source is what a sandbox is restored from.
type Source struct {
	// Snapshot is empty for a sandbox's own suspended state.
	Snapshot engine.SnapshotID `json:"snapshot,omitempty"`
	// Deleted is the soft-deleted sandbox whose disk a new one boots on.
	Deleted engine.SandboxID `json:"deleted,omitempty"`
	// Shared is where a worker that lacks it finds it.
	Shared *Shared `json:"shared,omitempty"`
}

// VolumeSpec is a named volume in a sandbox.
type VolumeSpec struct {
	ID      engine.VolumeID `json:"id"`
	Path    string          `json:"path"`
	SizeMiB int             `json:"size_mib"`
	// Fresh makes the volume if the worker lacks it, and Shared fetches it in place of any older copy. With
	// neither, a missing one is CodeNotFound.
	Fresh  bool    `json:"fresh,omitempty"`
	Shared *Shared `json:"shared,omitempty"`
}

// Refusal marks an error that the control plane acts on. It survives the trip between processes.
type Refusal string

// The refusals.
const (
	// ErrAsleep answers a call that needs the guest of a sandbox that is paused or suspended, or on its way there.
	ErrAsleep Refusal = "asleep"
	// ErrActive answers a Step whose IdleSince no longer holds.
	ErrActive Refusal = "active"
	// ErrDiskFull answers a call that would end a VM while the host's disk has no room for it to stop or boot safely.
	// The sandbox is as it was.
	ErrDiskFull Refusal = "disk_full"
)

func (r Refusal) detail() engine.Detail { return engine.Detail{Key: "refusal", Value: string(r)} }

// For returns the error.
func (r Refusal) For(id engine.SandboxID) error {
	return r.Mark(engine.Errorf(engine.CodeConflict, "sandbox %s is %s", id, r))
}

// Mark makes err this refusal.
func (r Refusal) Mark(err *engine.Error) error {
	err.Details = append(err.Details, r.detail())
	return err
}

// In reports whether err is this refusal.
func (r Refusal) In(err error) bool {
	known, ok := errors.AsType[*engine.Error](err)
	return ok && slices.Contains(known.Details, r.detail())
}
