package engine

import (
	"cmp"
	"time"
)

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

// SuspendReason says why the engine suspended a sandbox without a request to do so.
type SuspendReason string

// The reasons for a suspend.
const (
	// SuspendedForMemory is an idle sandbox whose worker was short of memory. Its next use wakes it.
	SuspendedForMemory SuspendReason = "low_memory"
	// SuspendedWaitingForMemory is a busy sandbox whose worker was about to run out of memory.
	// It also wakes when enough memory is free.
	SuspendedWaitingForMemory SuspendReason = "waiting_for_memory"
)

// Explain describes the reason in words. It returns "" for the empty reason.
func (r SuspendReason) Explain() string {
	switch r {
	case SuspendedForMemory:
		return "it was idle and its host was short of memory, and it wakes when it is next used"
	case SuspendedWaitingForMemory:
		return "its host was about to run out of memory, and it wakes by itself when enough memory is free"
	default:
		return ""
	}
}

// Sandbox is one microVM with its disk.
type Sandbox struct {
	ID               SandboxID      `json:"id"`
	Name             *string        `json:"name"`
	State            SandboxState   `json:"state"`
	FailureCode      *FailureCode   `json:"failure_code"`
	SuspendReason    SuspendReason  `json:"suspend_reason,omitempty" doc:"Set while the sandbox is suspended because memory was short: low_memory or waiting_for_memory."`
	Conditions       []Condition    `json:"conditions"`
	Template         *string        `json:"template"`
	TemplateDigest   *Digest        `json:"template_digest"`
	Resources        Resources      `json:"resources"`
	PendingResources Resources      `json:"pending_resources,omitzero" doc:"The changes of size that the next restart applies."`
	Metadata         Metadata       `json:"metadata"`
	VMM              VMMName        `json:"vmm,omitempty" doc:"The VMM that runs the sandbox, whichever runtime the request named."`
	Worker           WorkerID       `json:"worker,omitempty"`
	CreatedBy        UserName       `json:"created_by,omitempty"`
	IdleTimeout      Duration       `json:"idle_timeout" doc:"0s means never."`
	IdleAction       IdleAction     `json:"idle_action"`
	Deadline         *Deadline      `json:"deadline,omitempty"`
	Annotations      Annotations    `json:"annotations,omitempty"`
	Parent           SandboxID      `json:"parent_id,omitempty" doc:"The sandbox that this one was forked from."`
	Volumes          []VolumeMount  `json:"volumes,omitempty"`
	ProcessesLost    *ProcessesLost `json:"processes_lost,omitempty" doc:"The last time that the sandbox lost its processes and had to boot from its disk."`
	CreatedAt        time.Time      `json:"created_at"`
	UpdatedAt        time.Time      `json:"updated_at"`
}

// Label returns the sandbox's name, or its id if it has no name.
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

// With returns the size with the fields that are set in changes.
func (r Resources) With(changes Resources) Resources {
	return Resources{cmp.Or(changes.VCPU, r.VCPU), cmp.Or(changes.MemoryMiB, r.MemoryMiB), cmp.Or(changes.DiskMiB, r.DiskMiB)}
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

// ReasonPolicyPending is why ConditionNetworkReady is false while a running sandbox's policy is stored but not yet applied.
const ReasonPolicyPending = "policy_pending"

// Condition reports one aspect of a sandbox's health.
type Condition struct {
	Type    ConditionType   `json:"condition_type"`
	Status  ConditionStatus `json:"status"`
	Reason  string          `json:"reason"`
	Message string          `json:"message"`
}
