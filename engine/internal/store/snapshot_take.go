package store

import (
	"context"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/service/problem"
	"example.com/space/engine/internal/workerapi"
)

// NewSnapshot is a snapshot to take, and the operation that takes it.
type NewSnapshot struct {
	ID         engine.SnapshotID
	Operation  engine.OperationID
	Org        OrgID
	Sandbox    engine.SandboxID
	Name       string
	Checkpoint *engine.Checkpoint
	DiskOnly   bool
	// Temporary is for the engine's own use. Such a snapshot is not listed, and does not count as a use of its sandbox.
	// It lasts until ReleaseSnapshot, or for temporarySnapshotLife.
	Temporary bool
}

const temporarySnapshotLife = 12 * time.Hour

// QueueSnapshot records a snapshot, and queues its capture behind the sandbox's other operations.
func (s *Store) QueueSnapshot(ctx context.Context, snapshot NewSnapshot) (operation Operation, err error) {
	err = s.write(ctx, s.durable, func(t *transaction) error {
		if operation, err = t.queueSnapshot(snapshot, false); err != nil {
			return err
		}
		if snapshot.Checkpoint != nil {
			return t.addCheckpoint(snapshot)
		} else if snapshot.Temporary {
			return nil
		}
		var kept int
		err := t.row(`SELECT COUNT(*) FROM snapshots WHERE org_id = $1 AND retired_at IS NULL AND NOT fleeting AND turn IS NULL`, snapshot.Org).Scan(&kept)
		if err == nil && kept > MaxSnapshotsPerOrg {
			return problem.TooManySnapshots(MaxSnapshotsPerOrg)
		}
		return err
	})
	return operation, err
}

// queueSnapshot leaves the organization's secrets and the sandbox locked. The sandbox keeps the release from being pruned meanwhile.
func (t *transaction) queueSnapshot(snapshot NewSnapshot, ephemeral bool) (Operation, error) {
	if err := t.lockSecrets(snapshot.Org); err != nil {
		return Operation{}, err
	}
	operation, err := t.request(Request{
		ID: snapshot.Operation, Kind: engine.OpSnapshotSandbox, Org: snapshot.Org, Sandbox: snapshot.Sandbox,
		Arguments: Arguments{Snapshot: snapshot.ID, Ephemeral: ephemeral, Unasked: snapshot.Temporary},
	})
	if err != nil {
		return operation, err
	}
	placeholders, err := t.placeholders(snapshot.Sandbox)
	if err != nil {
		return operation, err
	}
	var hidden *micros
	if ephemeral {
		hidden = &t.now
	} else if snapshot.Temporary {
		hidden = new(microsOf(t.now.time().Add(temporarySnapshotLife)))
	}
	t.announce(snapshotTopic(snapshot.ID))
	err = t.mustAffect(problem.SnapshotNameTaken(snapshot.Name), `
		INSERT INTO snapshots (id, org_id, name, state, fleeting, sandbox_id, template, template_digest, vcpu, memory_mib, disk_mib, vmm,
			settings, idle_timeout_ns, idle_action, placeholders, worker_id, created_at, hidden_at, disk_only)
		SELECT $1, org_id, NULLIF($2, ''), 'creating', $3, id, template, template_digest, vcpu, memory_mib, disk_mib, vmm,
			settings, idle_timeout_ns, idle_action, $4, worker_id, $5, $6, $8
		FROM sandboxes WHERE id = $7 ON CONFLICT (org_id, name) WHERE hidden_at IS NULL DO NOTHING`,
		snapshot.ID, snapshot.Name, ephemeral, asJSON(&placeholders), t.now, hidden, snapshot.Sandbox, snapshot.DiskOnly)
	if err != nil {
		return operation, err
	}
	return operation, t.recordSnapshotUsers(snapshot.ID, snapshot.Sandbox)
}

// QueueRollback queues a return to one of the sandbox's own snapshots, behind its other operations.
func (s *Store) QueueRollback(
	ctx context.Context, id engine.OperationID, org OrgID, sandbox engine.SandboxID, snapshot Snapshot,
) (operation Operation, err error) {
	err = s.write(ctx, s.durable, func(t *transaction) error {
		operation, err = t.request(Request{ID: id, Kind: engine.OpRollbackSandbox, Org: org, Sandbox: sandbox,
			Arguments: Arguments{Snapshot: snapshot.ID}})
		if err != nil {
			return err
		}
		if snapshot.SandboxID != sandbox {
			return problem.SnapshotOfAnotherSandbox(snapshot.ID, snapshot.SandboxID)
		}
		if err := t.reserveSize(org, sandbox, snapshot.Resources); err != nil {
			return err
		}
		return t.lockSnapshot(org, snapshot.ID)
	})
	return operation, err
}

// RecordSnapshot notes the capture that an operation made. Creates that wait for one that is not shared follow it to its worker.
func RecordSnapshot(operation Operation, saved workerapi.Saved) Effect {
	return func(t *transaction) error {
		id := operation.Arguments.Snapshot
		t.announce(snapshotTopic(id))
		var worker engine.WorkerID
		err := t.row(`
			UPDATE snapshots SET state = 'ready', bytes = $1, shared = $2, added_bytes = $5,
				(worker_id, vcpu, memory_mib, disk_mib) = (SELECT worker_id, vcpu, memory_mib, disk_mib FROM sandboxes WHERE id = $3)
			WHERE id = $4 RETURNING worker_id`, saved.Bytes, asJSON(&saved.Shared), operation.Sandbox, id, saved.Added).Scan(&worker)
		if err == nil {
			err = t.recordLateUsers(id, operation.Sandbox)
		}
		if err == nil {
			err = t.thinCheckpoints(operation.Sandbox)
		}
		if err != nil || saved.Shared != nil {
			return err
		}
		_, err = t.announceEach(`
			UPDATE sandboxes SET worker_id = $1 WHERE worker_id <> $1
			AND id IN (SELECT sandbox_id FROM operations WHERE snapshot_id = $2 AND kind = $3 AND completed_at IS NULL) RETURNING id`,
			worker, id, engine.OpCreateSandbox)
		return err
	}
}

// AbandonSnapshots hides the sandbox's snapshots whose operations have ended without making them.
func AbandonSnapshots(sandbox engine.SandboxID, cause *engine.Error) Effect {
	return func(t *transaction) error {
		abandoned, err := collect(t, scanOne[engine.SnapshotID], `
			UPDATE snapshots SET state = $1, failure = $2, hidden_at = COALESCE(hidden_at, $3) WHERE sandbox_id = $4 AND state = 'creating'
			AND NOT EXISTS (SELECT 1 FROM operations WHERE snapshot_id = snapshots.id AND kind = $5 AND completed_at IS NULL) RETURNING id`,
			snapshotFailed, asJSON(&cause), t.now, sandbox, engine.OpSnapshotSandbox)
		for _, id := range abandoned {
			t.announce(TopicLeftovers, snapshotTopic(id))
		}
		return err
	}
}

// lastCapture is the generation of the sandbox's last pending snapshot, or zero. A delete waits for the operations up to that.
func (t *transaction) lastCapture(sandbox engine.SandboxID) (workerapi.Generation, error) {
	return scanOne[workerapi.Generation](t.row(
		`SELECT COALESCE(MAX(generation), 0) FROM operations WHERE sandbox_id = $1 AND kind = $2 AND completed_at IS NULL`,
		sandbox, engine.OpSnapshotSandbox))
}
