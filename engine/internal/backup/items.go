package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/worker/capture"
	"example.com/space/engine/internal/worker/delta"
	"example.com/space/engine/internal/worker/volume"
	"example.com/space/engine/internal/workerapi"
)

// lister is capture.Objects or volume.Objects.
type lister func(context.Context, blob.Store, workerapi.Shared) ([]delta.Object, error)

// addShared copies something from the shared store, to be restored under another prefix.
func (c *creation) addShared(ctx context.Context, list lister, from workerapi.Shared, as blob.Prefix) (*workerapi.Shared, error) {
	objects, err := list(ctx, c.Blobs, from)
	for i := 0; err == nil && i < len(objects); i++ {
		key := objects[i].Key
		if name, own := strings.CutPrefix(string(key), from.Prefix); own {
			key = as.Key(name)
		}
		err = c.archive.addObject(ctx, objects[i], key)
	}
	if err != nil {
		return nil, err
	}
	from.Prefix = string(as)
	return &from, nil
}

// leaveOut notes that an item could not be read, unless it has been deleted meanwhile. It returns what ends the whole backup.
func (c *creation) leaveOut(ctx context.Context, item string, id string, cause error) error {
	if cause == nil || errors.Is(cause, errWrite) || ctx.Err() != nil {
		return cause
	}
	exists, err := c.Store.Exists(ctx, id)
	if exists {
		c.summary.LeftOut = append(c.summary.LeftOut, fmt.Sprintf("%s: %s", item, cause))
	}
	return err
}

func (c *creation) export(ctx context.Context, from engine.WorkerID, spec workerapi.ExportSpec) (workerapi.Shared, error) {
	worker, err := c.Workers.Worker(ctx, from)
	if err != nil {
		return workerapi.Shared{}, err
	}
	return worker.Export(ctx, spec)
}

func (c *creation) addSandboxesAndVolumes(ctx context.Context, all store.Inventory) error {
	added := map[engine.SandboxID]bool{}
	for _, sandbox := range all.Sandboxes {
		shared, err := c.addSandbox(ctx, sandbox.ID)
		if err := cmp.Or(c.leaveOut(ctx, "sandbox "+sandbox.Label(), string(sandbox.ID), err), c.copy.PutSandbox(ctx, sandbox.ID, shared)); err != nil {
			return err
		}
		added[sandbox.ID] = shared != nil
	}
	for _, v := range all.Volumes {
		if v.AttachedTo != nil && added[*v.AttachedTo] {
			continue
		}
		shared, err := c.addVolume(ctx, v)
		if err := cmp.Or(c.leaveOut(ctx, "volume "+v.Name, string(v.ID), err), c.copy.PutVolume(ctx, v.ID, shared)); err != nil {
			return err
		}
	}
	return nil
}

// addSandbox takes a snapshot of one that is not in the shared store, so that it can keep running.
func (c *creation) addSandbox(ctx context.Context, id engine.SandboxID) (*workerapi.Shared, error) {
	sandbox, err := c.Store.AnySandbox(ctx, id)
	if err != nil {
		return nil, err
	}
	if sandbox.Portable() {
		return c.addShared(ctx, capture.Objects, *sandbox.Shared, blob.Prefix(sandbox.Shared.Prefix))
	}
	temporary := engine.NewSnapshotID()
	operation, err := c.Store.QueueSnapshot(ctx,
		store.NewSnapshot{ID: temporary, Operation: engine.NewOperationID(), Org: sandbox.Org, Sandbox: id, Temporary: true})
	if err != nil {
		return nil, err
	}
	defer c.Store.ReleaseSnapshot(context.WithoutCancel(ctx), temporary) //nolint:errcheck // It expires then.
	snapshot, err := c.Store.AwaitSnapshot(ctx, temporary)
	switch {
	case err != nil:
		return nil, err
	case snapshot.Failure != nil:
		return nil, snapshot.Failure
	case snapshot.Shared == nil: // The upload is deleted with the snapshot.
		snapshot.Shared = new(workerapi.Shared)
		if *snapshot.Shared, err = c.export(ctx, snapshot.Worker, workerapi.ExportSpec{Snapshot: temporary}); err != nil {
			return nil, err
		}
	}
	snapshot.Shared.Generation = operation.Generation
	return c.addShared(ctx, capture.Objects, *snapshot.Shared, blob.Prefix(fmt.Sprintf("%s%d/", blob.CapturePrefix(string(id)), operation.Generation)))
}

func (c *creation) addVolume(ctx context.Context, v store.Volume) (added *workerapi.Shared, err error) {
	own := blob.VolumePrefix(v.ID)
	switch {
	case v.Shared != nil && v.Shared.Prefix != string(own):
		return nil, errors.New("it is still being copied out of its deleted sandbox")
	case v.Shared != nil:
		return c.addShared(ctx, volume.Objects, *v.Shared, own)
	case v.Worker == "":
		return &workerapi.Shared{}, nil
	}
	err = c.Store.WithScratchBlobs(ctx, func(scratch blob.Prefix) error {
		exported, err := c.export(ctx, v.Worker, workerapi.ExportSpec{Volume: v.ID, Prefix: string(scratch)})
		if err == nil {
			added, err = c.addShared(ctx, volume.Objects, exported, own)
		}
		return err
	})
	return added, err
}

// addSnapshots has a worker upload each that is not in the shared store, as its difference from the one before it.
func (c *creation) addSnapshots(ctx context.Context, all store.Inventory) error {
	var previous workerapi.Source
	deleteUpload := func(of workerapi.Source) {
		if of.Snapshot != "" { // What stays goes with the snapshot.
			_ = c.Blobs.DeletePrefix(context.WithoutCancel(ctx), blob.CapturePrefix(string(of.Snapshot)))
		}
	}
	defer func() { deleteUpload(previous) }()
	for _, snapshot := range all.Snapshots {
		var added *workerapi.Shared
		var err error
		if snapshot.Shared == nil {
			snapshot.Shared = new(workerapi.Shared)
			*snapshot.Shared, err = c.export(ctx, snapshot.Worker, workerapi.ExportSpec{Snapshot: snapshot.ID, Previous: previous})
			deleteUpload(previous)
			previous = workerapi.Source{Snapshot: snapshot.ID, Shared: snapshot.Shared}
		}
		if err == nil {
			added, err = c.addShared(ctx, capture.Objects, *snapshot.Shared, blob.Prefix(snapshot.Shared.Prefix))
		}
		id := string(snapshot.ID)
		if err := cmp.Or(c.leaveOut(ctx, "snapshot "+*cmp.Or(snapshot.Name, &id), id, err), c.copy.PutSnapshot(ctx, snapshot.ID, added)); err != nil {
			return err
		}
	}
	return nil
}
