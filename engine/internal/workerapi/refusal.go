package workerapi

import (
	"errors"
	"slices"

	"example.com/space/engine"
)

// Refusal marks an error that the control plane acts on. It is preserved in calls between processes.
type Refusal string

// The refusals.
const (
	// ErrAsleep answers a call that needs the guest of a sandbox that is paused or suspended, or about to be.
	ErrAsleep Refusal = "asleep"
	// ErrActive answers a Step whose IdleSince no longer holds.
	ErrActive Refusal = "active"
	// ErrDiskFull answers a call that would end a VM while the host's disk has too little space to stop or boot it safely.
	// The sandbox is unchanged.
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
