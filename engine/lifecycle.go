package engine

import (
	"cmp"
	"time"
)

// IdleAction is what happens to a sandbox that nobody has used for its idle timeout.
type IdleAction string

// The idle actions.
const (
	IdlePause   IdleAction = "pause"
	IdleSuspend IdleAction = "suspend"
	IdleDelete  IdleAction = "delete"
)

// DefaultIdleTimeout is the idle timeout of a sandbox that is created without one. A timeout of zero means never.
const DefaultIdleTimeout = Duration(6 * time.Hour)

func (a IdleAction) validate() error {
	if a != "" && a != IdlePause && a != IdleSuspend && a != IdleDelete {
		return Errorf(CodeInvalidRequest, "idle_action %.40q is unknown: use pause, suspend or delete", a)
	}
	return nil
}

// UpdateSandbox changes the settings that are given, and restarts the idle timer.
type UpdateSandbox struct {
	IdleTimeout *Duration    `json:"idle_timeout,omitempty" doc:"0s means never."`
	IdleAction  IdleAction   `json:"idle_action,omitempty"`
	Deadline    *SetDeadline `json:"deadline,omitempty"`
	Annotations Annotations  `json:"annotations,omitempty" doc:"Merged into the sandbox's annotations. An empty value removes its key."`
}

// Validate reports the first invalid value.
func (u UpdateSandbox) Validate() error {
	if u.IdleTimeout == nil && u.IdleAction == "" && u.Deadline == nil && len(u.Annotations) == 0 {
		return Errorf(CodeInvalidRequest, "there is nothing to change: give idle_timeout, idle_action, deadline or annotations")
	}
	return cmp.Or(u.IdleAction.validate(), u.Deadline.validate(), u.Annotations.validate())
}

// ProcessesLost says that a sandbox booted from its disk when it should have resumed from its saved memory.
type ProcessesLost struct {
	At     time.Time `json:"at"`
	Reason string    `json:"reason"`
}

// MaxForks is the largest Count of a Fork.
const MaxForks = 100

// Fork asks for copies of a sandbox, with its memory and disk as they are now.
type Fork struct {
	Count    int          `json:"count,omitempty" doc:"The number of children (default 1)."`
	Name     string       `json:"name,omitempty" doc:"The child's name. It cannot be used with a count above 1."`
	Deadline *SetDeadline `json:"deadline,omitempty" doc:"The deadline of each child (default none)."`
}

// Validate reports the first invalid value.
func (f Fork) Validate() error {
	switch {
	case f.Count < 0 || f.Count > MaxForks:
		return Errorf(CodeInvalidRequest, "%d children is out of range: ask for 1 to %d", f.Count, MaxForks)
	case f.Name != "" && f.Count > 1:
		return Errorf(CodeInvalidRequest, "a name can be given to only one child: leave out the name or the count")
	}
	return cmp.Or(validateName("sandbox", SandboxIDPrefix, f.Name), f.Deadline.validate())
}

// Forked is the reply to a Fork. It holds the operation that creates each child.
type Forked struct {
	Children []OperationRef `json:"children"`
}

// Drained is the reply to a request to drain a worker. It holds the operation that moves each of the worker's sandboxes.
type Drained struct {
	Moves []OperationRef `json:"moves"`
}
