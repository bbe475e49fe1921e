package store

import (
	"cmp"
	"context"
	"slices"

	"example.com/space/engine"
	"example.com/space/engine/internal/service/problem"
)

// UpdateSandbox changes the settings that change names, and starts the idle timer again.
func (s *Store) UpdateSandbox(ctx context.Context, org OrgID, id engine.SandboxID, change engine.UpdateSandbox) (updated Sandbox, err error) {
	err = s.write(ctx, s.durable, func(t *transaction) error {
		// The organization's row comes before the sandbox's. It guards both its secrets and its quota.
		if change.ChangesSecrets() || change.Resources != (engine.Resources{}) {
			if err := t.lockSecrets(org); err != nil {
				return err
			}
		}
		current, err := t.lockSandbox(org, id)
		if err != nil {
			return err
		}
		annotations, err := current.Annotations.Merge(change.Annotations)
		if err != nil {
			return err
		}
		t.announce(SandboxTopic(id))
		err = t.exec(`
			UPDATE sandboxes SET idle_timeout_ns = COALESCE($1, idle_timeout_ns), idle_action = COALESCE(NULLIF($2, ''), idle_action), active_at = $3,
				annotations = $4
			WHERE id = $5`, (*int64)(change.IdleTimeout), change.IdleAction, t.now, asJSON(&annotations), id)
		if err == nil && change.Deadline != nil {
			err = t.setDeadline(current, *change.Deadline)
		}
		if err == nil && (change.Name != "" || change.GenerateName && current.Name == nil) {
			err = t.rename(current, change.Name)
		}
		if err == nil && change.Resources != (engine.Resources{}) {
			err = t.requestSize(current, change.Resources)
		}
		if err == nil && change.ChangesSecrets() {
			err = t.changeSecrets(current, change.AddSecrets, change.RemoveSecrets)
		}
		if err == nil {
			updated, err = t.lockSandbox(org, id)
		}
		return err
	})
	return updated, err
}

// rename generates a name if it is given none.
func (t *transaction) rename(sandbox Sandbox, name string) error {
	return tryNames(name, true, func(name string) (int64, error) {
		return t.affect(`UPDATE sandboxes SET name = $1 WHERE id = $2
			AND NOT EXISTS (SELECT 1 FROM sandboxes other WHERE other.org_id = $3 AND other.name = $1 AND other.id <> $2 AND other.deleted_at IS NULL)`,
			name, sandbox.ID, sandbox.Org)
	})
}

func (t *transaction) requestSize(sandbox Sandbox, asked engine.Resources) error {
	if asked.DiskMiB != 0 && asked.DiskMiB < sandbox.Resources.DiskMiB {
		return problem.DiskCannotShrink(sandbox.Label(), sandbox.Resources.DiskMiB)
	}
	pending := sandbox.PendingResources.With(asked)
	err := t.exec(`
		UPDATE sandboxes SET pending_vcpu = COALESCE(NULLIF($1, vcpu), 0), pending_memory_mib = COALESCE(NULLIF($2, memory_mib), 0),
			pending_disk_mib = COALESCE(NULLIF($3, disk_mib), 0)
		WHERE id = $4`, pending.VCPU, pending.MemoryMiB, pending.DiskMiB, sandbox.ID)
	if err != nil || asked.VCPU <= sandbox.Resources.VCPU && asked.MemoryMiB <= sandbox.Resources.MemoryMiB {
		return err
	}
	return t.enforceQuota(sandbox.Org, 0)
}

// reserveSize counts the CPUs and memory of a larger size against the quota, until the sandbox has it.
func (t *transaction) reserveSize(org OrgID, id engine.SandboxID, size engine.Resources) error {
	sandbox, err := t.lockSandbox(org, id)
	var more engine.Resources
	if size.VCPU > max(sandbox.Resources.VCPU, sandbox.PendingResources.VCPU) {
		more.VCPU = size.VCPU
	}
	if size.MemoryMiB > max(sandbox.Resources.MemoryMiB, sandbox.PendingResources.MemoryMiB) {
		more.MemoryMiB = size.MemoryMiB
	}
	if err != nil || more == (engine.Resources{}) {
		return err
	}
	return t.requestSize(sandbox, more)
}

// RecordSize records the size that a sandbox now has. What it has reached of its pending size is no longer pending.
func RecordSize(sandbox engine.SandboxID, size engine.Resources) Effect {
	return func(t *transaction) error {
		return t.exec(`
			UPDATE sandboxes SET vcpu = $1, memory_mib = $2, disk_mib = $3,
				pending_vcpu = CASE WHEN pending_vcpu = $1 THEN 0 ELSE pending_vcpu END,
				pending_memory_mib = CASE WHEN pending_memory_mib = $2 THEN 0 ELSE pending_memory_mib END,
				pending_disk_mib = CASE WHEN pending_disk_mib <= $3 THEN 0 ELSE pending_disk_mib END
			WHERE id = $4`, size.VCPU, size.MemoryMiB, size.DiskMiB, sandbox)
	}
}

// RecordDisk records that a running sandbox's disk has grown, unless an operation has been queued since it was seen.
func (s *Store) RecordDisk(ctx context.Context, seen Sandbox, diskMiB int) error {
	return s.ifUnchanged(ctx, Placement{ID: seen.ID, Generation: seen.Generation, State: seen.State}, func(t *transaction, _ OrgID) error {
		return RecordSize(seen.ID, seen.Resources.With(engine.Resources{DiskMiB: diskMiB}))(t)
	})
}

// changeSecrets needs lockSecrets. A removed secret keeps its placeholder, which works again if it is added back.
func (t *transaction) changeSecrets(sandbox Sandbox, add, remove []string) error {
	settings, err := scanJSON[Settings](t.row(selectSettings, sandbox.ID))
	if err != nil {
		return err
	}
	for _, name := range remove {
		// A name that was removed before is known too, since this may be a retry.
		known, err := t.affect(`UPDATE secret_bindings SET requested = $3 WHERE sandbox_id = $1 AND name = $2`, sandbox.ID, name, false)
		if err == nil && known == 0 && !slices.Contains(settings.Secrets, name) {
			err = problem.SandboxLacksSecret(sandbox.Label(), name)
		}
		if err != nil {
			return err
		}
		own := SecretRef{Org: sandbox.Org, Name: name, Scope: engine.SandboxScope(sandbox.ID)}
		if isOwn, err := scanOne[bool](t.row(`SELECT EXISTS (SELECT 1 FROM secrets WHERE `+isSecret+`)`, own.args()...)); err != nil || isOwn {
			return cmp.Or(err, error(problem.SecretIsTheSandboxsOwn(sandbox.Label(), name)))
		}
	}
	kept := slices.DeleteFunc(settings.Secrets, func(name string) bool { return slices.Contains(remove, name) })
	if settings.Secrets = slices.Compact(slices.Sorted(slices.Values(append(kept, add...)))); len(settings.Secrets) > engine.MaxSecretsPerSandbox {
		return problem.TooManySecrets(MaxSecretsPerOrg, engine.MaxSecretsPerSandbox)
	}
	t.announce(SecretsTopic(sandbox.Org))
	err = t.exec(`UPDATE sandboxes SET settings = $1, network_revision = network_revision + 1 WHERE id = $2`, asJSON(&settings), sandbox.ID)
	for i := 0; err == nil && i < len(add); i++ {
		err = t.addSecret(sandbox, add[i])
	}
	return err
}

// addSecret fails if the sandbox would not get the secret, as when it is user-scoped and the sandbox is shared.
func (t *transaction) addSecret(sandbox Sandbox, name string) error {
	if err := t.bind(sandbox.ID, name, true); err != nil {
		return err
	}
	gets, err := scanOne[bool](t.row(`SELECT EXISTS (SELECT 1 FROM secret_bindings b JOIN sandboxes ON sandboxes.id = b.sandbox_id
		JOIN secrets ON `+isBound+` WHERE b.sandbox_id = $1 AND b.name = $2)`, sandbox.ID, name))
	if err != nil || gets {
		return err
	}
	return problem.SandboxWasShared(sandbox.Label(), name)
}
