package engine

import (
	"cmp"
	"regexp"
	"strings"
)

// CreateSandbox asks for a new sandbox.
type CreateSandbox struct {
	Template      string            `json:"template,omitempty" doc:"name, name:tag or name@sha256:<12 to 64 hex digits>. Required unless from_snapshot is given."`
	FromSnapshot  string            `json:"from_snapshot,omitempty" doc:"A snapshot's name or id. The sandbox gets the snapshot's environment, policy and secrets unless the request sets them."`
	Volumes       []VolumeMount     `json:"volumes,omitempty"`
	Name          string            `json:"name,omitempty"`
	GenerateName  bool              `json:"generate_name,omitempty" doc:"Gives the sandbox a short readable name, if name is empty."`
	Env           map[string]string `json:"env,omitempty"`
	Metadata      Metadata          `json:"metadata,omitempty"`
	Resources     Resources         `json:"resources,omitzero"`
	IdleTimeout   *Duration         `json:"idle_timeout,omitempty" doc:"How long the sandbox may be unused before idle_action (default 6h). 0s means never."`
	IdleAction    IdleAction        `json:"idle_action,omitempty" doc:"pause, suspend or delete (default suspend)."`
	Deadline      *SetDeadline      `json:"deadline,omitempty"`
	Annotations   Annotations       `json:"annotations,omitempty"`
	NetworkPolicy *NetworkPolicy    `json:"network_policy,omitempty" doc:"The default is the template's policy, or open if it has none."`
	NetworkDeny   []Destination     `json:"network_deny,omitempty" doc:"Deny rules to add to whichever policy applies."`
	Secrets       []string          `json:"secrets,omitempty" doc:"Names of secrets. Each sets the variable of that name to a placeholder, and allows connections to its hosts."`
	Runtime       string            `json:"runtime,omitempty" doc:"fc or firecracker. Accepted whichever VMM the engine runs."`
}

// The limits on a sandbox's size and labels.
const (
	MaxVCPU            = 32
	MinMemoryMiB       = 128
	MaxMemoryMiB       = 1 << 20
	MaxDiskMiB         = 1 << 20
	MaxMetadataEntries = 256
	MaxMetadataBytes   = 4096
)

var nameForm = pattern{regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9_.-]*$`), 1, 63}

// Validate reports the first invalid value. The engine checks the network policy and the secrets.
func (c CreateSandbox) Validate() error {
	err := cmp.Or(c.validateOrigin(), validateName("sandbox", SandboxIDPrefix, c.Name), c.IdleAction.validate(), validateMounts(c.Volumes))
	if err != nil {
		return err
	}
	if c.Runtime != "" && c.Runtime != "fc" && c.Runtime != string(VMMFirecracker) {
		return Errorf(CodeInvalidRequest, "runtime %.40q is unknown: use firecracker, or leave it out", c.Runtime)
	}
	if err := validateEnv(c.Env); err != nil {
		return err
	}
	if err := cmp.Or(c.Metadata.validate(), c.Deadline.validate(), c.Annotations.validate()); err != nil {
		return err
	}
	return c.Resources.Validate()
}

func (c CreateSandbox) validateOrigin() error {
	switch {
	case c.FromSnapshot == "":
		_, err := ParseTemplateRef(c.Template)
		return err
	case c.Template != "" || c.Resources != Resources{} || len(c.Volumes) > 0:
		return Errorf(CodeInvalidRequest, "a snapshot fixes the template, the size and the volumes: leave those out")
	default:
		return nil
	}
}

// validateName accepts the empty name.
func validateName(noun, idPrefix, name string) error {
	if name != "" && (!nameForm.MatchString(name) || strings.HasPrefix(name, idPrefix)) {
		return Errorf(CodeInvalidRequest, "%.80q cannot name a %s: use up to 63 letters, digits, '_', '.' and '-', "+
			"starting with a letter or digit and not with %s", name, noun, idPrefix)
	}
	return nil
}

// Validate reports the first value that is out of range.
func (r Resources) Validate() error {
	switch {
	case r.VCPU < 0 || r.VCPU > MaxVCPU:
		return Errorf(CodeInvalidRequest, "%d vCPUs is out of range: ask for 1 to %d", r.VCPU, MaxVCPU)
	case r.MemoryMiB != 0 && (r.MemoryMiB < MinMemoryMiB || r.MemoryMiB > MaxMemoryMiB):
		return Errorf(CodeInvalidRequest, "%d MiB of memory is out of range: ask for at least %d MiB, and no more than the host has",
			r.MemoryMiB, MinMemoryMiB)
	case r.DiskMiB < 0 || r.DiskMiB > MaxDiskMiB:
		return Errorf(CodeInvalidRequest, "a disk of %d MiB is out of range: ask for at most %d MiB", r.DiskMiB, MaxDiskMiB)
	}
	return nil
}

func (m Metadata) validate() error {
	if len(m) > MaxMetadataEntries {
		return Errorf(CodeInvalidRequest, "%d labels are too many: the limit is %d", len(m), MaxMetadataEntries)
	}
	for key, value := range m {
		if key == "" || len(key)+len(value.text) > MaxMetadataBytes || strings.ContainsRune(key+value.text, 0) {
			return Errorf(CodeInvalidRequest, "label %.40q is invalid: it needs a key, no NUL, and at most %d bytes with its value",
				key, MaxMetadataBytes)
		}
	}
	return nil
}

func validateEnv(env map[string]string) error {
	for name, value := range env {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.ContainsRune(value, 0) {
			return Errorf(CodeInvalidRequest, "environment variable %.40q is invalid: it needs a name without '=', and no NUL", name)
		}
	}
	return nil
}
