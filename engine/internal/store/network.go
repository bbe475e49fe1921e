package store

import (
	"context"
	"database/sql"
	"errors"
	"reflect"

	"example.com/space/engine"
	"example.com/space/engine/internal/service/problem"
	"example.com/space/engine/internal/workerapi"
)

// NetworkRevisions says how far a sandbox's worker has followed the changes to its network.
type NetworkRevisions struct {
	Stored, InForce workerapi.Revision
}

// policy fails closed: only a sandbox that is older than the gateway has none.
func (s Settings) policy() engine.NetworkPolicy {
	if s.NetworkPolicy == nil {
		return engine.NetworkNone.Policy()
	}
	return *s.NetworkPolicy
}

// Network returns a live sandbox's worker, and what the sandbox may reach.
func (s *Store) Network(ctx context.Context, id engine.SandboxID) (worker engine.WorkerID, network workerapi.Network, err error) {
	var settings Settings
	err = s.row(ctx, `SELECT worker_id, network_revision, settings FROM sandboxes WHERE id = $1 AND deleted_at IS NULL`, id).
		Scan(&worker, &network.Revision, asJSON(&settings))
	if errors.Is(err, sql.ErrNoRows) {
		err = problem.NoSuchSandbox(id)
	}
	if err == nil {
		network, err = s.networkOf(ctx, id, network.Revision, settings)
	}
	return worker, network, err
}

// networkOf reads the bindings after the revision, so that they are never older than it says.
func (s *Store) networkOf(
	ctx context.Context, id engine.SandboxID, revision workerapi.Revision, settings Settings,
) (network workerapi.Network, err error) {
	network = workerapi.Network{Revision: revision, Policy: settings.policy()}
	network.Secrets, err = s.Bindings(ctx, id)
	return network, err
}

// PolicyEdit makes a canonical policy from the current one.
type PolicyEdit func(engine.NetworkPolicy) (engine.NetworkPolicy, error)

// EditPolicy applies edit under the sandbox's lock. The revision rises only if the policy changes.
func (s *Store) EditPolicy(ctx context.Context, org OrgID, id engine.SandboxID, edit PolicyEdit) (edited engine.NetworkPolicy, err error) {
	err = s.write(ctx, s.durable, func(t *transaction) error {
		if _, err := t.lock(org, id); err != nil {
			return err
		}
		t.announce(SandboxTopic(id))
		settings, err := scanJSON[Settings](t.row(selectSettings, id))
		if err != nil {
			return err
		}
		if edited, err = edit(settings.policy()); err != nil || reflect.DeepEqual(edited, settings.policy()) {
			return err
		}
		settings.NetworkPolicy = &edited
		return t.exec(`UPDATE sandboxes SET settings = $1, network_revision = network_revision + 1 WHERE id = $2`, asJSON(&settings), id)
	})
	return edited, err
}

// RecordNetwork notes which revision is in force. It does nothing if the stored one has changed since it was seen.
func (s *Store) RecordNetwork(ctx context.Context, id engine.SandboxID, seen NetworkRevisions) error {
	return s.write(ctx, s.relaxed, func(t *transaction) error {
		t.announce(SandboxTopic(id))
		return t.exec(`UPDATE sandboxes SET network_in_force = $1 WHERE id = $2 AND network_revision = $3`, seen.InForce, id, seen.Stored)
	})
}

// OvertakeNetwork raises a sandbox's network revision past its worker's, which is ahead of a store that was restored from a backup.
func (s *Store) OvertakeNetwork(ctx context.Context, id engine.SandboxID, seen workerapi.Revision) error {
	return s.write(ctx, s.durable, func(t *transaction) error {
		t.announce(SandboxTopic(id))
		return t.exec(`UPDATE sandboxes SET network_revision = $1 WHERE id = $2 AND network_revision < $3`, seen+1, id, seen)
	})
}

// networkReadiness follows ready, except while a running sandbox's rules are not the stored ones.
func networkReadiness(ready engine.Condition, revisions NetworkRevisions) engine.Condition {
	condition := ready
	condition.Type = engine.ConditionNetworkReady
	if ready.Status == engine.ConditionTrue && revisions.InForce != revisions.Stored {
		condition.Status, condition.Reason = engine.ConditionFalse, engine.ReasonPolicyPending
		condition.Message = "the network policy is stored, and the worker has not yet put it in force"
	}
	return condition
}
