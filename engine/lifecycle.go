package engine

import (
	"cmp"
	"fmt"
	"slices"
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
	Name          string       `json:"name,omitempty"`
	GenerateName  bool         `json:"generate_name,omitempty" doc:"Gives a sandbox that has no name a short readable one."`
	Resources     Resources    `json:"resources,omitzero" doc:"A disk can only grow. What cannot change at once is in pending_resources until a restart."`
	AddSecrets    []string     `json:"add_secrets,omitempty" doc:"New commands get their placeholders."`
	RemoveSecrets []string     `json:"remove_secrets,omitempty" doc:"Their placeholders stop working at once."`
	IdleTimeout   *Duration    `json:"idle_timeout,omitempty" doc:"0s means never."`
	IdleAction    IdleAction   `json:"idle_action,omitempty"`
	Deadline      *SetDeadline `json:"deadline,omitempty"`
	Annotations   Annotations  `json:"annotations,omitempty" doc:"Merged into the sandbox's annotations. An empty value removes its key."`
}

// ChangesSecrets reports whether the update adds or removes any.
func (u UpdateSandbox) ChangesSecrets() bool { return len(u.AddSecrets)+len(u.RemoveSecrets) > 0 }

// Validate reports the first invalid value.
func (u UpdateSandbox) Validate() error {
	if u.Name == "" && !u.GenerateName && u.Resources == (Resources{}) && !u.ChangesSecrets() &&
		u.IdleTimeout == nil && u.IdleAction == "" && u.Deadline == nil && len(u.Annotations) == 0 {
		return Errorf(CodeInvalidRequest,
			"there is nothing to change: give a name, resources, secrets, idle_timeout, idle_action, deadline or annotations")
	}
	if len(u.RemoveSecrets) > MaxSecretsPerSandbox {
		return Errorf(CodeInvalidRequest, "%d secrets are more than a sandbox can have", len(u.RemoveSecrets))
	}
	for _, name := range u.RemoveSecrets {
		if err := ValidateSecretName(name); err != nil {
			return err
		} else if slices.Contains(u.AddSecrets, name) {
			return Errorf(CodeInvalidRequest, "secret %s cannot be both added and removed", name)
		}
	}
	return cmp.Or(validateName("sandbox", SandboxIDPrefix, u.Name), u.Resources.Validate(),
		u.IdleAction.validate(), u.Deadline.validate(), u.Annotations.validate())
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
	Count        int          `json:"count,omitempty" doc:"The number of children (default 1)."`
	Name         string       `json:"name,omitempty" doc:"The child's name. Several children are NAME-1, NAME-2 and so on."`
	GenerateName bool         `json:"generate_name,omitempty" doc:"Gives each child a short readable name, if name is empty."`
	Deadline     *SetDeadline `json:"deadline,omitempty" doc:"The deadline of each child (default none)."`
	Snapshot     string       `json:"snapshot,omitempty" doc:"One of the sandbox's snapshots or checkpoints, to start from in place of its present state."`
}

// Names returns the name of each child, which is empty if it has none.
func (f Fork) Names() []string {
	names := make([]string, max(f.Count, 1))
	for i := range names {
		if names[i] = f.Name; f.Name != "" && f.Count > 1 {
			names[i] = fmt.Sprintf("%s-%d", f.Name, i+1)
		}
	}
	return names
}

// Validate reports the first invalid value.
func (f Fork) Validate() error {
	if f.Count < 0 || f.Count > MaxForks {
		return Errorf(CodeInvalidRequest, "%d children is out of range: ask for 1 to %d", f.Count, MaxForks)
	}
	names := f.Names()
	return cmp.Or(validateName("sandbox", SandboxIDPrefix, names[len(names)-1]), f.Deadline.validate())
}

// Forked is the reply to a Fork. It holds the operation that creates each child.
type Forked struct {
	Children []OperationRef `json:"children"`
}

// Drained is the reply to a request to drain a worker. It holds the operation that moves each of the worker's sandboxes.
type Drained struct {
	Moves []OperationRef `json:"moves"`
}
