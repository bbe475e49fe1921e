// Package workerapi is the contract between the control plane and the workers.
//
// Errors are *engine.Error where a user can act on them. CodeServiceUnavailable means
// that the worker could not be reached or is stopping, and that the call may be repeated.
package workerapi

import (
	"context"
	"io"

	"example.com/space/engine"
)

// Worker runs the sandboxes of one host. Every call can be repeated with the same result.
type Worker interface {
	// Start returns once the sandbox runs at the spec's generation and takes commands. One that runs at an older
	// generation is stopped first; a spec older than the worker's is CodeConflict.
	// A failed create leaves nothing behind.
	Start(ctx context.Context, spec SandboxSpec) error
	// Keeper is the rest of a sandbox's life. Start boots a paused or suspended sandbox from its disk.
	Keeper() Keeper
	// Delete ends the sandbox and drops its disk. An unknown sandbox is no error.
	Delete(ctx context.Context, id engine.SandboxID) error
	// Stop syncs the sandbox's disk and ends its VM. An unknown or stopped sandbox is no error.
	Stop(ctx context.Context, id engine.SandboxID) error
	// Inspect returns the sandbox's state now, or CodeNotFound.
	Inspect(ctx context.Context, id engine.SandboxID) (SandboxReport, error)
	// SetPools replaces the list of warm pools. They fill in the background.
	SetPools(ctx context.Context, pools []PoolSpec) error

	// Configure gives the worker the gateway's settings. Until its first call, Start is CodeServiceUnavailable,
	// pools stay empty, and guests' connections wait.
	Configure(ctx context.Context, egress Egress) error
	// SetNetwork returns once the rules are in force, and the connections that they revoke are closed.
	SetNetwork(ctx context.Context, id engine.SandboxID, network Network) error
	// NetworkLog is Console for the gateway's decisions, each an engine.NetworkDecision on a line of JSON.
	NetworkLog(ctx context.Context, id engine.SandboxID, follow bool) (io.ReadCloser, error)

	// CreateProcess records a pending process, which the first Attach starts.
	CreateProcess(ctx context.Context, ref ProcessRef, command engine.CreateCommand) (engine.Process, error)
	// Processes lists a sandbox's processes in every state, oldest first.
	Processes(ctx context.Context, id engine.SandboxID) ([]engine.Process, error)
	// Process returns one process, or CodeNotFound.
	Process(ctx context.Context, ref ProcessRef) (engine.Process, error)
	// Signal signals the process's group. SignalKill also ends the rest of its session. An ended process is no error.
	Signal(ctx context.Context, ref ProcessRef, signal engine.Signal) error
	// Attach starts the process if it is pending, and follows its output until ctx ends.
	Attach(ctx context.Context, request AttachRequest) (Output, error)
	// Release says that the process's owner left on purpose, so that the process need not wait for its return.
	Release(ctx context.Context, ref ProcessRef) error

	// DialGuest returns an authenticated connection to the sandbox's agent, for guestapi.NewClient.
	// It outlives ctx. Files, input and terminal sizes go this way.
	DialGuest(ctx context.Context, id engine.SandboxID) (io.ReadWriteCloser, error)
	// Console returns what is kept of the serial console, and with follow what comes, until ctx ends.
	Console(ctx context.Context, id engine.SandboxID, follow bool) (io.ReadCloser, error)

	// Builds is the part of the worker that makes releases.
	Builds() Builder
}

// Generation counts the activations of a sandbox from 1, and fences off the earlier ones.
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
	// From is for Keeper's Wake and Restore, and for the Start of a suspended or a deleted sandbox.
	From Source `json:"from,omitzero"`
}

// Release is a template's release. Its root filesystem is in the blob store, under blob.RootfsKey.
type Release struct {
	Digest   engine.Digest   `json:"digest"`
	Manifest engine.Manifest `json:"manifest"`
}

// PoolSpec asks for Size waiting VMs of one shape.
type PoolSpec struct {
	Template  Release          `json:"template"`
	Resources engine.Resources `json:"resources"`
	Size      int              `json:"size"`
}

// LoginPathEnv is a variable whose value a login shell takes as its PATH, after /etc/profile has replaced the one it was given.
const LoginPathEnv = "SPACE_LOGIN_PATH"

// ProcessRef names a process.
type ProcessRef struct {
	Sandbox engine.SandboxID `json:"sandbox"`
	Process engine.ProcessID `json:"process"`
}

// AttachRequest says where a reader wants a process's output to begin and end.
type AttachRequest struct {
	ProcessRef
	// After is the last chunk that the reader has. Zero replays what is kept.
	After engine.Seq `json:"after"`
	// Owner makes the process wait for this reader, and for a short while after it is cut off.
	Owner bool `json:"owner"`
	// NoFollow ends the output with what is there now, and does not start a pending process.
	NoFollow bool `json:"no_follow"`
	// Live begins behind what is there now, in place of After and Owner. Unless the process has an owner, it waits for
	// this reader for as long as that stays.
	Live bool `json:"live,omitempty"`
}

// Output is a process's events, in order: EventProcessStarted unless it never started; EventStdout, EventStderr and,
// in place of chunks that are gone, EventResyncRequired with the Seq of the last one; then EventProcessExited.
type Output interface {
	// Next waits for the next event, whose Data is valid until the next call. It returns io.EOF after the last.
	Next() (engine.Event, error)
	Close() error
}
