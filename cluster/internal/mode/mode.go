// Package mode is what the ways of running an engine have in common.
package mode

import (
	"context"
	"io"

	"example.com/space/cluster/internal/doctor"
	"example.com/space/cluster/internal/home"
	"example.com/space/cluster/internal/sudo"
	"example.com/space/engine"
)

// These values let `space up` choose the best that the host can run.
const (
	Auto    engine.Mode    = "auto"
	VMMAuto engine.VMMName = "auto"
)

// Options are the user's choices. A zero field keeps what the home had, or else the default.
type Options struct {
	Mode engine.Mode
	VMM  engine.VMMName
	// Kernel is the path of a guest kernel, or points to "" for Debian's.
	Kernel *string

	// RotateVaultKey replaces the key that encrypts the stored secrets.
	RotateVaultKey bool

	// Workers counts the nodes of a Kind cluster, the control plane among them.
	Workers   int
	NodeImage string

	Kubernetes Kubernetes
}

// Mode is one way of running the engine of a home. Each method is given the home's record.
type Mode interface {
	// Plan checks the host and the options, and changes nothing. The home may not exist yet.
	Plan(ctx context.Context, cacheDir string, record home.Record, options Options) (Plan, error)
	// Down suspends the sandboxes, stops the engine, and clears the record's StartedInBoot. With purge it also removes the
	// engine's data and folder. The caller holds the home's lock.
	Down(ctx context.Context, record home.Record, purge bool, root sudo.Caller) error
	// Components asks whatever runs the engine's parts, and not the engine, which may be down.
	Components(ctx context.Context, record home.Record) ([]Component, error)
	// Logs writes the last tail lines of each part, or all if tail is negative. With follow it goes on until ctx
	// ends. It returns fs.ErrNotExist if there is no log.
	Logs(ctx context.Context, record home.Record, follow bool, tail int, w io.Writer) error
}

// Plan is how the engine is to run.
type Plan interface {
	// Fix is what the host needs first. Up applies it, once the user has agreed.
	Fix() doctor.Fix
	// Up leaves the engine serving and the base template in the cache, and returns the record that it saved, in which
	// StartedInBoot is set. It can be interrupted and repeated. The caller holds the home's lock.
	Up(ctx context.Context, record home.Record, root sudo.Caller) (home.Record, error)
}

// Component is the health of one part of an engine.
type Component struct {
	Name    string `json:"name"`
	Ready   int    `json:"ready"`
	Wanted  int    `json:"wanted"`
	Problem string `json:"problem,omitempty"`
}

// Kubernetes is the user's choices for a cluster of their own, as they typed them. An empty field keeps the earlier value.
type Kubernetes struct {
	Context, Registry, Namespace, Overlay     string
	APIURL, DataPlaneURL, E2BURL, NodeAddress string

	DatabaseURL                            string
	S3Bucket, S3Endpoint, S3Region, S3Role string
	// The paths of PEM files.
	DatabaseCA, S3CA string
}
