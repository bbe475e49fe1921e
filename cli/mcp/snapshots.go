package mcp

import (
	"context"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"example.com/space/engine"
	"example.com/space/engine/client"
	"example.com/space/engine/lib/retry"
)

func (s *server) addSnapshotTools(protocol *sdk.Server) {
	add(s, protocol, tool{
		name: "snapshot_sandbox", title: "Snapshot a sandbox", effect: adds,
		description: "Save a sandbox's files, memory and running processes, as before a risky step. The sandbox keeps running. " +
			"To return to that moment, give the snapshot to create_sandbox, as often as you like.",
	}, s.snapshotSandbox)
	add(s, protocol, tool{
		name: "delete_snapshot", title: "Delete a snapshot", effect: replaces,
		description: "Delete a snapshot permanently. Sandboxes that were created from it are not affected.",
	}, s.deleteSnapshot)
}

type snapshotInfo struct {
	ID        engine.SnapshotID `json:"id"`
	Name      *string           `json:"name,omitempty"`
	Sandbox   engine.SandboxID  `json:"sandbox"`
	CreatedAt time.Time         `json:"created_at"`
}

func describeSnapshot(snapshot engine.Snapshot) snapshotInfo {
	return snapshotInfo{snapshot.ID, snapshot.Name, snapshot.SandboxID, snapshot.CreatedAt}
}

type snapshotArguments struct {
	inSandbox
	Name string `json:"name,omitempty" jsonschema:"A name to use in place of the snapshot's id."`
}

func (s *server) snapshotSandbox(ctx context.Context, api *client.Client, in snapshotArguments) (snapshotInfo, error) {
	sandbox, err := s.sandboxes.find(in.Sandbox)
	if err != nil {
		return snapshotInfo{}, err
	}
	exists := func(id engine.SnapshotID) bool {
		_, err := api.Snapshot(ctx, id)
		return engine.CodeOf(err) != engine.CodeNotFound
	}
	saving, cancel := retry.WithGrace(ctx, grace) // one that is half made cannot be cleaned up
	defer cancel()
	var ref engine.SnapshotRef
	err = s.snapshots.admit(1, in.Name, exists, func() (_ []engine.SnapshotID, err error) {
		if ref, err = api.CreateSnapshot(saving, sandbox, engine.CreateSnapshot{Name: in.Name}, client.NoWait()); err != nil {
			return nil, err
		}
		return []engine.SnapshotID{ref.SnapshotID}, nil
	})
	if err == nil {
		_, err = api.Wait(saving, ref.OperationRef)
	}
	if err != nil {
		return snapshotInfo{}, err
	}
	snapshot, err := api.Snapshot(ctx, ref.SnapshotID)
	return describeSnapshot(snapshot), err
}

type ofSnapshot struct {
	Snapshot string `json:"snapshot" jsonschema:"The snapshot's id or name."`
}

func (s *server) deleteSnapshot(ctx context.Context, api *client.Client, in ofSnapshot) (deleted, error) {
	id, err := s.snapshots.find(in.Snapshot)
	if err != nil {
		return deleted{}, err
	}
	if err := api.DeleteSnapshot(ctx, id); !isGone(err) {
		return deleted{}, err
	}
	s.snapshots.forget(id)
	return deleted{string(id)}, nil
}
