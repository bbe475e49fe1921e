package workerapi

import (
	"context"

	"example.com/space/engine"
)

// Storage manages what a worker keeps apart from its sandboxes: snapshots, volumes and the disks of deleted sandboxes.
type Storage interface {
	// DeleteSnapshot drops the worker's copy, if it has one. Sandboxes that were made from it keep running.
	DeleteSnapshot(ctx context.Context, id engine.SnapshotID) error
	// ShareVolume puts a volume that no sandbox has in the shared store.
	ShareVolume(ctx context.Context, id engine.VolumeID) (Shared, error)
	// Export uploads a snapshot, or a volume that no sandbox has, for a backup. The caller deletes the upload.
	Export(ctx context.Context, spec ExportSpec) (Shared, error)
	// DeleteVolume drops the worker's copy, if it has one. A volume that is attached there is CodeConflict.
	DeleteVolume(ctx context.Context, id engine.VolumeID) error
	// EraseDeleted drops the disks that SoftDelete kept, and estimates the bytes freed. An unknown sandbox is no error.
	EraseDeleted(ctx context.Context, ids []engine.SandboxID) (int64, error)
	// Usage measures the pool. Items have no Name, and a boot snapshot's ID is its release's digest.
	Usage(ctx context.Context) (engine.WorkerUsage, error)
}

// ExportSpec has either a Snapshot or a Volume.
type ExportSpec struct {
	// Snapshot goes under its own prefix. It shares layers with Previous, if that is in the shared store.
	Snapshot engine.SnapshotID `json:"snapshot,omitempty"`
	Previous Source            `json:"previous,omitzero"`
	// Volume goes under Prefix.
	Volume engine.VolumeID `json:"volume,omitempty"`
	Prefix string          `json:"prefix,omitempty"`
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
