package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"

	"example.com/space/engine"
	"example.com/space/engine/internal/service/problem"
	"example.com/space/engine/internal/workerapi"
)

// Sandbox is a sandbox with the fields that the API does not show.
type Sandbox struct {
	engine.Sandbox
	Org OrgID
	// Generation rises with each operation queued, so it also tells whether a reading is still current.
	Generation workerapi.Generation
	// Message says why the sandbox failed, or could not be created or deleted.
	Message string
	// WorkerAway is set if its worker is marked away. The state is then only the last that was known.
	WorkerAway bool
	// WorkerRemoved is set too if that worker is not expected back.
	WorkerRemoved bool
	// Settled is the state that it has on its worker, whatever operations are pending.
	Settled engine.SandboxState
	// Shared is where the shared store has it while it is suspended, or nil.
	Shared *workerapi.Shared
	// Arrival is the generation at which it last came from another worker, or zero. Older copies are out of date.
	Arrival workerapi.Generation
	// Recoverable is set while it is deleted and its disk is kept.
	Recoverable bool
}

// InTransit reports whether an operation is changing the state of a sandbox that will still exist afterwards.
func (s Sandbox) InTransit() bool {
	return s.State == engine.StateCreating || (s.State != s.Settled && s.State != engine.StateDeleting)
}

// Portable reports whether any worker can wake the sandbox.
func (s Sandbox) Portable() bool { return s.Settled == engine.StateSuspended && s.Shared != nil }

// Settings is the part of a sandbox that is never listed. It is erased when a deleted sandbox cannot be recovered.
type Settings struct {
	Template      workerapi.Release     `json:"template"`
	Env           map[string]string     `json:"env,omitempty"`
	NetworkPolicy *engine.NetworkPolicy `json:"network_policy,omitempty"`
	Secrets       []string              `json:"secrets,omitempty"`
}

// NewSandbox is a sandbox that has been admitted and placed.
type NewSandbox struct {
	ID        engine.SandboxID
	Org       OrgID
	CreatedBy engine.UserName
	Name      string
	// GenerateName applies if Name is empty.
	GenerateName bool
	Template     engine.TemplateRef
	Resources    engine.Resources
	Metadata     engine.Metadata
	Settings     Settings
	Worker       engine.WorkerID
	VMM          engine.VMMName
	// IdleTimeout and IdleAction take their defaults if they are zero.
	IdleTimeout *engine.Duration
	IdleAction  engine.IdleAction
	Deadline    *engine.SetDeadline
	Annotations engine.Annotations
	Origin      Origin
	Mounts      []Mount
	// Recovers is the deleted sandbox whose disk it gets, if any.
	Recovers engine.SandboxID
}

// CreateSandbox records a sandbox, its placement and the operation that creates it, in one commit.
func (s *Store) CreateSandbox(ctx context.Context, id engine.OperationID, sandbox NewSandbox) (operation Operation, err error) {
	err = s.write(ctx, s.durable, func(t *transaction) error {
		operation, err = s.createSandbox(t, id, sandbox)
		return err
	})
	return operation, err
}

func (s *Store) createSandbox(t *transaction, id engine.OperationID, sandbox NewSandbox) (Operation, error) {
	if err := s.share(t, releasesLock); err != nil {
		return Operation{}, err
	}
	digest := cmp.Or(sandbox.Origin.Release, sandbox.Settings.Template.Digest)
	if digest != "" {
		if err := t.requireRelease(sandbox.Org, digest); err != nil {
			return Operation{}, err
		}
	}
	annotations, err := sandbox.Annotations.Merge(nil)
	if err != nil {
		return Operation{}, err
	}
	deadline := cmp.Or(sandbox.Deadline, &engine.SetDeadline{})
	err = tryNames(sandbox.Name, sandbox.GenerateName, func(name string) (int64, error) {
		return t.affect(`
		INSERT INTO sandboxes (id, org_id, name, state, message, template, template_digest, vcpu, memory_mib, disk_mib, metadata,
			vmm, worker_id, generation, created_at, updated_at, active_at, settings, created_by, idle_timeout_ns, idle_action, parent_id, mounts,
			deadline_at, deadline_action, annotations)
		VALUES ($1, $2, NULLIF($3, ''), 'creating', '', $4, $5, $6, $7, $8, $9, $10, $11, 1, $12, $12, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21)
		ON CONFLICT (org_id, name) WHERE deleted_at IS NULL DO NOTHING`,
			sandbox.ID, sandbox.Org, name, sandbox.Template.String(), digest,
			sandbox.Resources.VCPU, sandbox.Resources.MemoryMiB, sandbox.Resources.DiskMiB,
			asJSON(&sandbox.Metadata), sandbox.VMM, sandbox.Worker, t.now, asJSON(&sandbox.Settings), sandbox.CreatedBy,
			int64(*cmp.Or(sandbox.IdleTimeout, new(engine.DefaultIdleTimeout))), cmp.Or(sandbox.IdleAction, engine.IdleSuspend),
			sandbox.Origin.Parent, asJSON(new(sandbox.mounts())),
			t.deadlineAfter(deadline.After), cmp.Or(deadline.Action, engine.IdleDelete), asJSON(&annotations))
	})
	if err != nil {
		return Operation{}, err
	}
	if err := t.enforceQuota(sandbox.Org, 1); err != nil {
		return Operation{}, err
	}
	if err := t.indexLabels(sandbox); err != nil {
		return Operation{}, err
	}
	if err := t.descend(sandbox); err != nil {
		return Operation{}, err
	}
	if sandbox.Recovers != "" {
		if err := t.inheritUsers(sandbox.ID, sandbox.Recovers); err != nil {
			return Operation{}, err
		}
	}
	if err := t.attach(sandbox); err != nil {
		return Operation{}, err
	}
	arguments := Arguments{Snapshot: sandbox.Origin.Snapshot, Recovers: sandbox.Recovers}
	return t.queue(Request{ID: id, Kind: engine.OpCreateSandbox, Org: sandbox.Org, Sandbox: sandbox.ID, Arguments: arguments}, 1)
}

const busyColumn = `EXISTS (SELECT 1 FROM operations WHERE operations.sandbox_id = sandboxes.id AND completed_at IS NULL)`

const sandboxColumns = `id, org_id, name, state, failure_code, message, template, template_digest, vcpu, memory_mib, disk_mib, metadata,
	vmm, worker_id, generation, created_at, updated_at, created_by, network_revision, network_in_force,
	settled, shared, arrival, idle_timeout_ns, idle_action, processes_lost, parent_id, mounts, deadline_at, deadline_action, annotations,
	suspend_reason, recoverable_until IS NOT NULL, EXISTS (SELECT 1 FROM workers WHERE workers.id = worker_id AND away),
	EXISTS (SELECT 1 FROM workers WHERE workers.id = worker_id AND removed), pending_vcpu, pending_memory_mib, pending_disk_mib`

func scanSandbox(row scanner) (Sandbox, error) {
	var s Sandbox
	var created, updated micros
	var network NetworkRevisions
	var deadline *micros
	var action engine.IdleAction
	err := row.Scan(&s.ID, &s.Org, &s.Name, &s.State, &s.FailureCode, &s.Message, &s.Template, &s.TemplateDigest,
		&s.Resources.VCPU, &s.Resources.MemoryMiB, &s.Resources.DiskMiB, asJSON(&s.Metadata),
		&s.VMM, &s.Worker, &s.Generation, &created, &updated, &s.CreatedBy, &network.Stored, &network.InForce,
		&s.Settled, asJSON(&s.Shared), &s.Arrival, (*int64)(&s.IdleTimeout), &s.IdleAction, asJSON(&s.ProcessesLost), &s.Parent,
		asJSON(&s.Volumes),
		&deadline, &action, asJSON(&s.Annotations), &s.SuspendReason, &s.Recoverable, &s.WorkerAway, &s.WorkerRemoved,
		&s.PendingResources.VCPU, &s.PendingResources.MemoryMiB, &s.PendingResources.DiskMiB)
	s.CreatedAt, s.UpdatedAt = created.time(), updated.time()
	if s.State != engine.StateFailed && s.Settled == engine.StateFailed { // An operation is about to change that.
		s.FailureCode, s.Message = nil, ""
	}
	if s.State != engine.StateSuspended {
		s.SuspendReason = ""
	}
	if deadline != nil {
		s.Deadline = &engine.Deadline{At: deadline.time(), Action: action}
	}
	if len(s.Annotations) == 0 {
		s.Annotations = nil
	}
	if s.Metadata == nil {
		s.Metadata = engine.Metadata{}
	}
	ready := s.readiness()
	s.Conditions = []engine.Condition{ready, networkReadiness(ready, network)}
	return s, err
}

func (s Sandbox) readiness() engine.Condition {
	ready := engine.Condition{Type: engine.ConditionReady, Status: engine.ConditionFalse, Reason: string(s.State), Message: s.Message}
	if s.State == engine.StateRunning && s.Message != "" {
		ready.Reason = engine.ReasonUnresponsive
	} else if s.State == engine.StateRunning {
		ready.Status = engine.ConditionTrue
	}
	if s.SuspendReason != "" {
		ready.Message = s.SuspendReason.Explain()
	}
	if s.FailureCode != nil {
		ready.Reason = string(*s.FailureCode)
	}
	if err := s.Reachable(); err != nil && s.State != engine.StateFailed && !s.Portable() {
		ready.Status, ready.Reason, ready.Message = engine.ConditionUnknown, engine.ReasonWorkerAway, err.Error()
	}
	return ready
}

// Reachable fails if the sandbox's worker is away.
func (s Sandbox) Reachable() error {
	switch {
	case s.WorkerRemoved:
		return problem.WorkerRemoved(s.Label(), s.Worker)
	case s.WorkerAway:
		return problem.WorkerAway(s.Label(), s.Worker)
	default:
		return nil
	}
}

// Sandbox returns one of the organization's sandboxes, unless it is deleted.
func (s *Store) Sandbox(ctx context.Context, org OrgID, id engine.SandboxID) (Sandbox, error) {
	sandbox, err := s.AnySandbox(ctx, id)
	if err == nil && (sandbox.Org != org || sandbox.State == engine.StateDeleted) {
		return Sandbox{}, problem.NoSuchSandbox(id)
	}
	return sandbox, err
}

// AnySandbox returns a sandbox of any organization, also for a while after its deletion.
func (s *Store) AnySandbox(ctx context.Context, id engine.SandboxID) (Sandbox, error) {
	sandbox, err := scanSandbox(s.row(ctx, `SELECT `+sandboxColumns+` FROM sandboxes WHERE id = $1`, id))
	if errors.Is(err, sql.ErrNoRows) {
		return Sandbox{}, problem.NoSuchSandbox(id)
	}
	return sandbox, err
}

// Spec returns an operation's sandbox, and what a worker needs to carry the operation out.
func (s *Store) Spec(ctx context.Context, operation Operation) (Sandbox, workerapi.SandboxSpec, error) {
	var settings Settings
	var revision workerapi.Revision
	row := s.row(ctx, `SELECT settings, network_revision, `+sandboxColumns+` FROM sandboxes WHERE id = $1`, operation.Sandbox)
	sandbox, err := scanSandbox(scanFunc(func(into ...any) error { return row.Scan(append([]any{asJSON(&settings), &revision}, into...)...) }))
	if err != nil {
		return Sandbox{}, workerapi.SandboxSpec{}, err
	}
	spec := workerapi.SandboxSpec{
		ID: sandbox.ID, Generation: operation.Generation, Create: operation.Kind == engine.OpCreateSandbox,
		Template: settings.Template, Resources: sandbox.Resources.With(operation.Arguments.Resize), Env: settings.Env,
	}
	if sandbox.Name != nil {
		spec.Name = *sandbox.Name
	}
	if operation.Kind == engine.OpWakeSandbox || (operation.Kind == engine.OpRestartSandbox && sandbox.Portable()) {
		spec.From.Shared = sandbox.Shared
	}
	spec.Network, err = s.networkOf(ctx, spec.ID, revision, settings)
	if err == nil && len(sandbox.Volumes) > 0 {
		spec.Volumes, err = s.VolumeSpecs(ctx, spec.ID)
	}
	return sandbox, spec, err
}

const selectSettings = `SELECT settings FROM sandboxes WHERE id = $1`
