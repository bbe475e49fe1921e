package engine

// Prune asks the engine to delete unused data: releases with no tag, the workers' copies of them, and the
// disks of deleted sandboxes.
type Prune struct {
	All bool `json:"all,omitempty" doc:"Also empty the build cache, with its cache mounts, pulled layers and uploaded files."`
}

// Pruned lists what a Prune deleted.
type Pruned struct {
	Releases   []Digest    `json:"releases"`
	Sandboxes  []SandboxID `json:"sandboxes" doc:"The deleted sandboxes that can no longer be recovered."`
	FreedBytes int64       `json:"freed_bytes" doc:"An estimate, since files share blocks."`
}
