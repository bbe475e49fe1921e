package engine

// Prune asks the engine to drop what nothing needs: releases with no tag, and the workers' copies of them.
type Prune struct {
	All bool `json:"all,omitempty" doc:"Also empty the build cache, with its cache mounts, pulled layers and uploaded files."`
}

// Pruned is what a Prune dropped.
type Pruned struct {
	Releases   []Digest `json:"releases"`
	FreedBytes int64    `json:"freed_bytes" doc:"An estimate, since files share blocks."`
}
