package engine

import "time"

// SandboxState is where a sandbox is in its life.
type SandboxState string

// The states of a sandbox.
const (
	StateCreating   SandboxState = "creating"
	StateStarting   SandboxState = "starting"
	StateRunning    SandboxState = "running"
	StatePausing    SandboxState = "pausing"
	StatePaused     SandboxState = "paused"
	StateResuming   SandboxState = "resuming"
	StateSuspending SandboxState = "suspending"
	StateSuspended  SandboxState = "suspended"
	StateRestoring  SandboxState = "restoring"
	StateStopped    SandboxState = "stopped"
	StateFailed     SandboxState = "failed"
	StateDeleting   SandboxState = "deleting"
	StateDeleted    SandboxState = "deleted"
)

// FailureCode says why a sandbox is in StateFailed.
type FailureCode string

// The reasons for which a sandbox fails.
const (
	FailureVMMExited   FailureCode = "vmm_exited"
	FailureStartFailed FailureCode = "start_failed"
	FailureDiskLost    FailureCode = "disk_lost"
)

// Sandbox is one microVM with its disk.
type Sandbox struct {
	ID             SandboxID      `json:"id"`
	Name           *string        `json:"name"`
	State          SandboxState   `json:"state"`
	FailureCode    *FailureCode   `json:"failure_code"`
	Conditions     []Condition    `json:"conditions"`
	Template       *string        `json:"template"`
	TemplateDigest *Digest        `json:"template_digest"`
	Resources      Resources      `json:"resources"`
	Metadata       Metadata       `json:"metadata"`
	VMM            VMMName        `json:"vmm,omitempty" doc:"The VMM that really runs it."`
	Worker         WorkerID       `json:"worker,omitempty"`
	CreatedBy      UserName       `json:"created_by,omitempty"`
	IdleTimeout    Duration       `json:"idle_timeout" doc:"0s means never."`
	IdleAction     IdleAction     `json:"idle_action"`
	Deadline       *Deadline      `json:"deadline,omitempty"`
	Annotations    Annotations    `json:"annotations,omitempty"`
	Parent         SandboxID      `json:"parent_id,omitempty" doc:"The sandbox that it was forked from."`
	Volumes        []VolumeMount  `json:"volumes,omitempty"`
	ProcessesLost  *ProcessesLost `json:"processes_lost,omitempty" doc:"The last time that it had to boot from its disk unasked."`
	CreatedAt      time.Time      `json:"created_at"`
	UpdatedAt      time.Time      `json:"updated_at"`
}

// Label is the sandbox's name if it has one, else its id: what a person would type to mean it.
func (s Sandbox) Label() string {
	if s.Name != nil {
		return *s.Name
	}
	return string(s.ID)
}

// Resources is the size of a sandbox. In a request, a zero field takes the engine's default.
type Resources struct {
	VCPU      int `json:"vcpu,omitempty"`
	MemoryMiB int `json:"memory_mib,omitempty"`
	DiskMiB   int `json:"disk_mib,omitempty"`
}

// ConditionType names one aspect of a sandbox's health.
type ConditionType string

// The types of Condition.
const (
	ConditionReady        ConditionType = "ready"
	ConditionNetworkReady ConditionType = "network_ready"
)

// ConditionStatus is whether a Condition holds.
type ConditionStatus string

// The statuses of a Condition.
const (
	ConditionTrue    ConditionStatus = "true"
	ConditionFalse   ConditionStatus = "false"
	ConditionUnknown ConditionStatus = "unknown"
)

// ReasonWorkerAway is why ConditionReady is unknown while the sandbox's worker does not report.
const ReasonWorkerAway = "worker_away"

// ReasonUnresponsive is why ConditionReady is false while a running sandbox's guest does not answer.
const ReasonUnresponsive = "unresponsive"

// ReasonPolicyPending is why ConditionNetworkReady is false while a running sandbox's policy is stored and not in force.
const ReasonPolicyPending = "policy_pending"

// Condition reports one aspect of a sandbox's health.
type Condition struct {
	Type    ConditionType   `json:"condition_type"`
	Status  ConditionStatus `json:"status"`
	Reason  string          `json:"reason"`
	Message string          `json:"message"`
}
