package client

import (
	"context"
	"net/http"
	"net/url"

	"example.com/space/engine"
)

const snapshotsPath = "/v1/snapshots"

func snapshotPath(id engine.SnapshotID) string {
	return snapshotsPath + "/" + url.PathEscape(string(id))
}

// CreateSnapshot starts to save a sandbox's memory and disk. [Client.Wait] returns when the snapshot is ready.
func (c *Client) CreateSnapshot(
	ctx context.Context, id engine.SandboxID, create engine.CreateSnapshot, options ...OperationOption,
) (engine.SnapshotRef, error) {
	return submit[engine.SnapshotRef](ctx, c, c.api(http.MethodPost, sandboxPath(id)+"/snapshots").withJSON(create), options)
}

// RollbackSandbox starts to put a sandbox back to one of its snapshots.
func (c *Client) RollbackSandbox(
	ctx context.Context, id engine.SandboxID, rollback engine.Rollback, options ...OperationOption,
) (engine.OperationRef, error) {
	return c.startOperation(ctx, c.api(http.MethodPost, sandboxPath(id)+":rollback").withJSON(rollback), options)
}

// Snapshot returns a snapshot by its id.
func (c *Client) Snapshot(ctx context.Context, id engine.SnapshotID) (engine.Snapshot, error) {
	return fetch[engine.Snapshot](ctx, c, c.api(http.MethodGet, snapshotPath(id)))
}

// Snapshots lists the snapshots of one sandbox, or all if sandbox is empty, newest first.
func (c *Client) Snapshots(ctx context.Context, sandbox engine.SandboxID) ([]engine.Snapshot, error) {
	r := c.api(http.MethodGet, snapshotsPath)
	if sandbox != "" {
		r.query.Set("sandbox_id", string(sandbox))
	}
	return fetchAll[engine.Snapshot](ctx, c, r)
}

// Checkpoints lists a sandbox's checkpoints, newest first.
func (c *Client) Checkpoints(ctx context.Context, sandbox engine.SandboxID) ([]engine.Snapshot, error) {
	r := c.api(http.MethodGet, snapshotsPath)
	r.query.Set("sandbox_id", string(sandbox))
	r.query.Set("checkpoints", "true")
	return fetchAll[engine.Snapshot](ctx, c, r)
}

// FindSnapshot looks up a snapshot by its name or id, as [Client.FindSandbox] does a sandbox.
func (c *Client) FindSnapshot(ctx context.Context, ref string) (engine.Snapshot, error) {
	snapshots := collection[engine.Snapshot]{
		path: snapshotsPath, noun: "snapshot", listHint: "`space snapshot ls` lists the snapshots",
		id: func(s engine.Snapshot) string { return string(s.ID) },
	}
	return snapshots.find(ctx, c, ref)
}

// DeleteSnapshot deletes a snapshot. Sandboxes that were made from it are not affected.
func (c *Client) DeleteSnapshot(ctx context.Context, id engine.SnapshotID) error {
	return c.do(ctx, c.api(http.MethodDelete, snapshotPath(id)))
}

// PublishSnapshot makes a template whose sandboxes start from a snapshot.
func (c *Client) PublishSnapshot(ctx context.Context, id engine.SnapshotID, publish engine.PublishSnapshot) (engine.Template, error) {
	return fetch[engine.Template](ctx, c, c.api(http.MethodPost, snapshotPath(id)+":publish").withJSON(publish))
}
