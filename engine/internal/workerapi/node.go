package workerapi

import (
	"context"

	"example.com/space/engine"
)

// Node changes the settings of a worker as a whole.
type Node interface {
	// Configure gives the worker the gateway's settings. Until its first call, Start is CodeServiceUnavailable,
	// pools stay empty, and guests' connections wait.
	Configure(ctx context.Context, egress Egress) error
	// SetPools replaces the list of warm pools. They fill in the background.
	SetPools(ctx context.Context, pools []PoolSpec) error
}

// PoolSpec asks for Size warm VMs of one template and size.
type PoolSpec struct {
	Template  Release          `json:"template"`
	Resources engine.Resources `json:"resources"`
	Size      int              `json:"size"`
}
