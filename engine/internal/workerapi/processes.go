package workerapi

import (
	"context"
	"io"

	"example.com/space/engine"
)

// Processes runs commands in a worker's sandboxes, and reaches their agents.
type Processes interface {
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
	// DetachOwner says that the process's owner left on purpose, so that the process need not wait for its return.
	DetachOwner(ctx context.Context, ref ProcessRef) error
	// DialGuest returns an authenticated connection to the sandbox's agent, for guestapi.NewClient.
	// It outlives ctx. Files, input and terminal sizes go this way.
	DialGuest(ctx context.Context, id engine.SandboxID) (io.ReadWriteCloser, error)
}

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
	// NoFollow returns only the existing output, and does not start a pending process.
	NoFollow bool `json:"no_follow"`
	// Live begins after the existing output, in place of After and Owner. Unless the process has an owner, it waits for
	// this reader for as long as the reader stays attached.
	Live bool `json:"live,omitempty"`
}

// Output is a process's events, in order: EventProcessStarted unless it never started; EventStdout, EventStderr and,
// in place of chunks that are gone, EventResyncRequired with the Seq of the last one; then EventProcessExited.
type Output interface {
	// Next waits for the next event, whose Data is valid until the next call. It returns io.EOF after the last.
	Next() (engine.Event, error)
	Close() error
}
