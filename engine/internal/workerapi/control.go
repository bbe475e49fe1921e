package workerapi

import (
	"context"
	"time"

	"example.com/space/engine"
)

// Control is what a worker may ask of the control plane.
type Control interface {
	// Report registers the worker, or renews it. A worker reports when it starts, when a VM ends by itself,
	// when a pool changes, and at least every ReportInterval.
	Report(ctx context.Context, report Report) error
	// ClaimImage protects a root filesystem from prunes until its build ends, and lets them find it if the build makes no
	// release. The worker calls it before it looks for that filesystem in the blob store. It can be repeated.
	ClaimImage(ctx context.Context, claim ImageClaim) error
	// FinishBuild records how a build ended, and moves its tag if it succeeded. It can be repeated.
	// The result of a build that has already ended, as by a cancel, is dropped. Only CodeServiceUnavailable is worth a retry.
	FinishBuild(ctx context.Context, result BuildResult) error
}

// NodeState is what Kubernetes says of a worker's node.
type NodeState struct {
	Worker   engine.WorkerID `json:"worker"`
	Cordoned bool            `json:"cordoned"`
	// Leaving is set once the node's pods are being evicted. Its sandboxes are then suspended even if no worker can wake them.
	Leaving bool `json:"leaving"`
}

// ReportInterval is the longest that a healthy worker stays silent.
const ReportInterval = 5 * time.Second

// Report is a worker's state at one moment. It may be stale on arrival: Inspect a sandbox before acting on it.
type Report struct {
	Worker engine.WorkerID `json:"worker"`
	// Address is the host and port at which a worker in another process takes calls.
	Address   string          `json:"address,omitempty"`
	Runtime   engine.Runtime  `json:"runtime"`
	Capacity  engine.Capacity `json:"capacity"`
	Sandboxes []SandboxReport `json:"sandboxes"`
	// Pools has one entry for each spec of the last SetPools, and one of Size zero for each pool that only follows demand.
	// A worker starts with none.
	Pools []PoolReport `json:"pools"`
	// Claims counts from the worker's start.
	Claims Claims `json:"claims,omitzero"`
	// Egress is the revision that the worker was last configured with, or zero.
	Egress    Revision            `json:"egress"`
	Snapshots []engine.SnapshotID `json:"snapshots,omitempty"`
	Volumes   []engine.VolumeID   `json:"volumes,omitempty"`
	// ShortOfMemory asks for these idle sandboxes to be suspended, since the warm pools are already empty.
	ShortOfMemory []engine.SandboxID `json:"short_of_memory,omitempty"`
	// RoomFor is a sandbox that waits for memory, and should be woken now that enough is free.
	RoomFor engine.SandboxID `json:"room_for,omitempty"`
	// Deleted lists the soft-deleted sandboxes whose disks the worker has.
	Deleted []engine.SandboxID `json:"deleted,omitempty"`
	// Templates lists the releases that the worker has fetched.
	Templates []engine.Digest `json:"templates"`
	// Builds lists each build from its CreateBuild until its FinishBuild has returned.
	Builds []engine.BuildID `json:"builds,omitempty"`
}

// Phase is whether a sandbox's VM runs, and if not, why.
type Phase string

// The phases of a sandbox on its worker.
const (
	// PhaseNew is a sandbox whose first Start, Wake or Restore has not finished. No Report lists it.
	PhaseNew     Phase = ""
	PhaseRunning Phase = "running"
	PhasePaused  Phase = "paused"
	// PhaseSuspended follows Suspend, or the worker's shutdown.
	PhaseSuspended Phase = "suspended"
	// PhaseStopped follows Stop, or a restart of the host. The sandbox should boot again from its disk.
	PhaseStopped Phase = "stopped"
	// PhaseCrashed follows a VMM that ended by itself. The disk is kept.
	PhaseCrashed Phase = "crashed"
)

// SandboxReport is the state of one sandbox on its worker.
type SandboxReport struct {
	ID         engine.SandboxID `json:"id"`
	Generation Generation       `json:"generation"`
	Phase      Phase            `json:"phase"`
	// Network is the revision of the rules in force, or zero while the sandbox has no network.
	Network Revision `json:"network"`
	// LastActive is when a client last used the sandbox, or its own processes last did any work.
	LastActive time.Time `json:"last_active,omitzero"`
	// Lost is the last time that the sandbox booted from its disk though nobody asked for a restart.
	Lost *engine.ProcessesLost `json:"lost,omitempty"`
	// SuspendReason is set if the worker suspended the sandbox by itself, because memory was about to run out.
	SuspendReason engine.SuspendReason `json:"suspend_reason,omitempty"`
	// Finished is set once the process with engine.RemoveTag has ended.
	Finished bool `json:"finished,omitempty"`
	// Message says what ended a crashed sandbox.
	Message string `json:"message,omitempty"`
	// Unresponsive says why the sandbox's guest does not answer, while that is so.
	Unresponsive string `json:"unresponsive,omitempty"`
}

// Claims counts the creates that found a warm VM, and those that did not.
type Claims struct {
	Hits   uint64 `json:"hits"`
	Misses uint64 `json:"misses"`
}

// PoolReport is the state of one warm pool.
type PoolReport struct {
	// Template is empty for a pool of blank VMs.
	Template  engine.Digest    `json:"template"`
	Resources engine.Resources `json:"resources"`
	// Size is what SetPools asked for, and Extra is how many more VMs the pool keeps because of recent demand.
	Size      int         `json:"size"`
	Extra     int         `json:"extra,omitempty"`
	Ready     int         `json:"ready"`
	Error     string      `json:"error,omitempty"`
	ErrorCode engine.Code `json:"error_code,omitempty"`
}
