package store

import (
	"context"

	"example.com/space/engine"
	"example.com/space/engine/internal/service/problem"
)

// Origin is the snapshot that a new sandbox is restored from, if any.
type Origin struct {
	Snapshot engine.SnapshotID
	// Release is the one that the sandbox is listed with and keeps. It differs from the one in its Settings, which the
	// worker needs, if that is only what a snapshot's template descends from.
	Release engine.Digest
	// Published is set if Release is the snapshot's template, which works even if the snapshot was deleted.
	Published bool
	// Parent is set for a fork's child.
	Parent engine.SandboxID
	// SecretsNamed is set if the request named the secrets. Otherwise they are the snapshot's.
	SecretsNamed bool
}

// descend links a new sandbox to its snapshot. The transaction must hold releasesLock.
func (t *transaction) descend(sandbox NewSandbox) error {
	origin := sandbox.Origin
	if origin.Snapshot == "" {
		return nil
	}
	if !origin.Published && origin.Parent == "" {
		if err := t.lockSnapshot(sandbox.Org, origin.Snapshot); err != nil {
			return err
		}
	}
	if err := t.inheritSnapshotUsers(sandbox); err != nil {
		return err
	}
	return t.inheritPlaceholders(sandbox)
}

// NewFork asks for copies of a sandbox.
type NewFork struct {
	// Snapshot has no name. With From, which is the one that Fork.Snapshot names, it is not taken.
	Snapshot  NewSnapshot
	From      *Snapshot
	CreatedBy engine.UserName
	engine.Fork
	Reseal Reseal
}

// Fork records a hidden snapshot, its capture, and the children with their creates, in one commit. It returns the creates.
func (s *Store) Fork(ctx context.Context, fork NewFork) (creates []Operation, err error) {
	err = s.write(ctx, s.durable, func(t *transaction) error {
		if err := s.share(t, releasesLock); err != nil {
			return err
		}
		if err := t.captureForFork(fork); err != nil {
			return err
		}
		child, err := t.childOf(fork)
		if err != nil {
			return err
		}
		secrets, err := collect(t, scanSecret, `SELECT `+secretColumns+` FROM secrets WHERE scope = $1`,
			engine.SandboxScope(fork.Snapshot.Sandbox))
		if err != nil {
			return err
		}
		for _, child.Name = range fork.Names() {
			child.ID = engine.NewSandboxID()
			create, err := s.createSandbox(t, engine.NewOperationID(), child)
			for i := 0; err == nil && i < len(secrets); i++ {
				err = t.copySecret(secrets[i], child.ID, fork.Reseal)
			}
			if err != nil {
				return err
			}
			creates = append(creates, create)
		}
		return nil
	})
	return creates, err
}

func (t *transaction) captureForFork(fork NewFork) error {
	if fork.From == nil {
		_, err := t.queueSnapshot(fork.Snapshot, true)
		return err
	}
	if fork.From.SandboxID != fork.Snapshot.Sandbox {
		return problem.SnapshotOfAnotherSandbox(fork.From.ID, fork.From.SandboxID)
	}
	return t.lockSecrets(fork.Snapshot.Org)
}

// childOf returns what all children of a fork have in common.
func (t *transaction) childOf(fork NewFork) (child NewSandbox, err error) {
	parent, err := t.lockSandbox(fork.Snapshot.Org, fork.Snapshot.Sandbox)
	if err != nil {
		return child, err
	}
	child = NewSandbox{
		Org: parent.Org, CreatedBy: fork.CreatedBy, GenerateName: fork.GenerateName, Resources: parent.Resources, Metadata: parent.Metadata,
		Worker: parent.Worker, VMM: parent.VMM, IdleTimeout: &parent.IdleTimeout, IdleAction: parent.IdleAction,
		Deadline: fork.Deadline, Annotations: parent.Annotations,
		Origin: Origin{Snapshot: fork.Snapshot.ID, Release: *parent.TemplateDigest, Parent: parent.ID},
	}
	if fork.From != nil {
		child.Origin.Snapshot, child.Resources = fork.From.ID, fork.From.Resources
		if err := t.lockSnapshot(parent.Org, fork.From.ID); err != nil {
			return child, err
		}
	}
	if child.Template, err = engine.ParseTemplateRef(*parent.Template); err != nil {
		return child, err
	}
	var draining bool
	err = t.row(`SELECT settings, EXISTS (SELECT 1 FROM workers WHERE workers.id = worker_id AND draining) FROM sandboxes WHERE id = $1`,
		parent.ID).
		Scan(asJSON(&child.Settings), &draining)
	if err == nil && draining {
		err = problem.ForkOnDrainedWorker(parent.Label(), parent.Worker)
	}
	return child, err
}

// Children returns the creates of the organization's fork that made a snapshot, in their order.
func (s *Store) Children(ctx context.Context, org OrgID, snapshot engine.SnapshotID) ([]Operation, error) {
	return list(ctx, s, scanOperation,
		`SELECT `+operationColumns+` FROM operations WHERE snapshot_id = $1 AND org_id = $2 AND kind = $3 ORDER BY id`,
		snapshot, org, engine.OpCreateSandbox)
}
