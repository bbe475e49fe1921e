package store

import (
	"context"
	"database/sql"
	"errors"

	"example.com/space/engine"
	"example.com/space/engine/internal/workerapi"
)

// Sandbox is a sandbox with what only the engine knows of it.
type Sandbox struct {
	engine.Sandbox
	Org OrgID
	// Generation rises with each operation queued, so it also tells whether a reading is still current.
	Generation workerapi.Generation
	// Message says why the sandbox failed, or could not be created or deleted.
	Message string
	// WorkerAway is its worker's Away: the state is then only the last that was known.
	WorkerAway bool
}

// Settings is the part of a sandbox that is never listed. It is erased when the sandbox is deleted.
type Settings struct {
	Template      workerapi.Release     `json:"template"`
	Env           map[string]string     `json:"env,omitempty"`
	IdleTimeout   *engine.Duration      `json:"idle_timeout,omitempty"`
	IdleAction    engine.IdleAction     `json:"idle_action,omitempty"`
	NetworkPolicy *engine.NetworkPolicy `json:"network_policy,omitempty"`
	Secrets       []string              `json:"secrets,omitempty"`
}

// NewSandbox is a sandbox that has been admitted and placed.
type NewSandbox struct {
	ID        engine.SandboxID
	Org       OrgID
	CreatedBy engine.UserName
	Name      string
	Template  engine.TemplateRef
	Resources engine.Resources
	Metadata  engine.Metadata
	Settings  Settings
	Worker    engine.WorkerID
	VMM       engine.VMMName
}

// NoSuchSandbox is the error for a sandbox that is unknown, deleted or another organization's.
func NoSuchSandbox(id engine.SandboxID) error {
	return engine.Errorf(engine.CodeNotFound, "sandbox %s does not exist: see `space ls`", id)
}

// CreateSandbox records a sandbox, its placement and the operation that creates it, in one commit.
func (s *Store) CreateSandbox(ctx context.Context, id engine.OperationID, sandbox NewSandbox) (Operation, error) {
	var operation Operation
	err := s.write(ctx, s.durable, func(t *transaction) error {
		if err := s.share(t, releasesLock); err != nil {
			return err
		}
		if digest := sandbox.Settings.Template.Digest; digest != "" {
			if err := t.requireRelease(sandbox.Org, digest); err != nil {
				return err
			}
		}
		inserted, err := t.affect(`
			INSERT INTO sandboxes (id, org_id, name, state, message, template, template_digest, vcpu, memory_mib, disk_mib, metadata,
				vmm, worker_id, generation, created_at, updated_at, settings, created_by)
			VALUES ($1, $2, NULLIF($3, ''), 'creating', '', $4, $5, $6, $7, $8, $9, $10, $11, 1, $12, $12, $13, $14)
			ON CONFLICT (org_id, name) WHERE deleted_at IS NULL DO NOTHING`,
			sandbox.ID, sandbox.Org, sandbox.Name, sandbox.Template.String(), sandbox.Settings.Template.Digest,
			sandbox.Resources.VCPU, sandbox.Resources.MemoryMiB, sandbox.Resources.DiskMiB,
			asJSON(&sandbox.Metadata), sandbox.VMM, sandbox.Worker, t.now, asJSON(&sandbox.Settings), sandbox.CreatedBy)
		if err != nil {
			return err
		}
		if inserted == 0 {
			return engine.Errorf(engine.CodeConflict,
				"a sandbox named %[1]s already exists: choose another name, or delete it with `space rm %[1]s`", sandbox.Name)
		}
		if err := t.enforceQuota(sandbox.Org); err != nil {
			return err
		}
		if err := t.indexLabels(sandbox); err != nil {
			return err
		}
		operation, err = t.queue(id, engine.OpCreateSandbox, sandbox.Org, sandbox.ID, 1)
		return err
	})
	return operation, err
}

const sandboxColumns = `id, org_id, name, state, failure_code, message, template, template_digest, vcpu, memory_mib, disk_mib, metadata,
	vmm, worker_id, generation, created_at, updated_at, created_by, network_revision, network_in_force,
	EXISTS (SELECT 1 FROM workers WHERE workers.id = worker_id AND away)`

func scanSandbox(row scanner) (Sandbox, error) {
	var s Sandbox
	var created, updated micros
	var network NetworkRevisions
	err := row.Scan(&s.ID, &s.Org, &s.Name, &s.State, &s.FailureCode, &s.Message, &s.Template, &s.TemplateDigest,
		&s.Resources.VCPU, &s.Resources.MemoryMiB, &s.Resources.DiskMiB, asJSON(&s.Metadata),
		&s.VMM, &s.Worker, &s.Generation, &created, &updated, &s.CreatedBy, &network.Stored, &network.InForce, &s.WorkerAway)
	s.CreatedAt, s.UpdatedAt = created.time(), updated.time()
	if s.Metadata == nil {
		s.Metadata = engine.Metadata{}
	}
	ready := s.readiness()
	s.Conditions = []engine.Condition{ready, networkReadiness(ready, network)}
	return s, err
}

func (s Sandbox) readiness() engine.Condition {
	ready := engine.Condition{Type: engine.ConditionReady, Status: engine.ConditionFalse, Reason: string(s.State), Message: s.Message}
	if s.State == engine.StateRunning {
		ready.Status = engine.ConditionTrue
	}
	if s.FailureCode != nil {
		ready.Reason = string(*s.FailureCode)
	}
	if err := s.Reachable(); err != nil && s.State != engine.StateFailed {
		ready.Status, ready.Reason, ready.Message = engine.ConditionUnknown, engine.ReasonWorkerAway, err.Error()
	}
	return ready
}

// Reachable fails if the sandbox's worker is away.
func (s Sandbox) Reachable() error {
	if !s.WorkerAway {
		return nil
	}
	return engine.Errorf(engine.CodeServiceUnavailable,
		"sandbox %s is on worker %s, which has stopped reporting: try again when `space node ls` shows it ready", s.Label(), s.Worker)
}

// Sandbox returns one of the organization's sandboxes, unless it is deleted.
func (s *Store) Sandbox(ctx context.Context, org OrgID, id engine.SandboxID) (Sandbox, error) {
	sandbox, err := s.AnySandbox(ctx, id)
	if err == nil && (sandbox.Org != org || sandbox.State == engine.StateDeleted) {
		return Sandbox{}, NoSuchSandbox(id)
	}
	return sandbox, err
}

// AnySandbox returns a sandbox of any organization, also for a while after its deletion.
func (s *Store) AnySandbox(ctx context.Context, id engine.SandboxID) (Sandbox, error) {
	sandbox, err := scanSandbox(s.row(ctx, `SELECT `+sandboxColumns+` FROM sandboxes WHERE id = $1`, id))
	if errors.Is(err, sql.ErrNoRows) {
		return Sandbox{}, NoSuchSandbox(id)
	}
	return sandbox, err
}

// Spec returns the worker of an operation's sandbox, and what that worker needs to carry the operation out.
func (s *Store) Spec(ctx context.Context, operation Operation) (engine.WorkerID, workerapi.SandboxSpec, error) {
	spec := workerapi.SandboxSpec{ID: operation.Sandbox, Generation: operation.Generation, Create: operation.Kind == engine.OpCreateSandbox}
	var worker engine.WorkerID
	var settings Settings
	err := s.row(ctx, `SELECT worker_id, COALESCE(name, ''), vcpu, memory_mib, disk_mib, network_revision, settings FROM sandboxes WHERE id = $1`, spec.ID).
		Scan(&worker, &spec.Name, &spec.Resources.VCPU, &spec.Resources.MemoryMiB, &spec.Resources.DiskMiB, &spec.Network.Revision, asJSON(&settings))
	spec.Template, spec.Env = settings.Template, settings.Env
	if err == nil {
		spec.Network, err = s.networkOf(ctx, spec.ID, spec.Network.Revision, settings)
	}
	return worker, spec, err
}

// Placement is a sandbox that a worker should have.
type Placement struct {
	ID         engine.SandboxID
	State      engine.SandboxState
	Generation workerapi.Generation
	Network    NetworkRevisions
}

// Placements lists the sandboxes on a worker that are not deleted.
func (s *Store) Placements(ctx context.Context, worker engine.WorkerID) ([]Placement, error) {
	scan := func(row scanner) (p Placement, err error) {
		err = row.Scan(&p.ID, &p.State, &p.Generation, &p.Network.Stored, &p.Network.InForce)
		return p, err
	}
	return list(ctx, s, scan, `
		SELECT id, state, generation, network_revision, network_in_force FROM sandboxes WHERE worker_id = $1 AND deleted_at IS NULL`, worker)
}

// FailSandbox marks a running sandbox as failed. It does nothing if the sandbox has changed since it was seen.
func (s *Store) FailSandbox(ctx context.Context, seen Placement, code engine.FailureCode, message string) error {
	return s.write(ctx, s.durable, func(t *transaction) error {
		t.announce(SandboxTopic(seen.ID))
		return t.exec(`
			UPDATE sandboxes SET state = 'failed', failure_code = $1, message = $2, updated_at = $3
			WHERE id = $4 AND generation = $5 AND state = 'running'`,
			code, storable(message), t.now, seen.ID, seen.Generation)
	})
}
