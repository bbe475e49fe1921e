package engine

// UsageKind is what takes up a worker's disk.
type UsageKind string

// The kinds of UsageItem. UsageShape is a template's boot snapshot.
const (
	UsageTemplate   UsageKind = "template"
	UsageShape      UsageKind = "shape"
	UsageSandbox    UsageKind = "sandbox"
	UsageSnapshot   UsageKind = "snapshot"
	UsageVolume     UsageKind = "volume"
	UsageDeleted    UsageKind = "deleted_sandbox"
	UsageBuildCache UsageKind = "build_cache"
	UsageRuntime    UsageKind = "runtime"
)

// DiskUsage is what takes up the workers' disks.
type DiskUsage struct {
	Workers []WorkerUsage `json:"workers"`
}

// WorkerUsage is one worker's disk.
type WorkerUsage struct {
	Worker    WorkerID    `json:"worker" doc:"Empty except for the administrator."`
	UsedBytes int64       `json:"used_bytes"`
	FreeBytes int64       `json:"free_bytes" doc:"Free disk space, not counting the worker's reserve."`
	Items     []UsageItem `json:"items"`
	Error     string      `json:"error,omitempty" doc:"Why the worker's usage could not be read."`
}

// UsageItem is one thing on a worker's disk.
type UsageItem struct {
	Kind UsageKind `json:"kind"`
	ID   string    `json:"id"`
	Name string    `json:"name,omitempty"`
	// Bytes counts a block that several items share once, for the kind that comes first above.
	Bytes int64 `json:"bytes"`
}
