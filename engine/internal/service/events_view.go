package service

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
)

// The smallest changes of a worker's free memory and disk space for which a new status is sent.
const (
	memoryStepMiB = 64
	diskStepMiB   = 256
)

// view is what one stream's reader knows. Reading the store through it sends the reader what is new.
type view struct {
	*Events
	// ctx is the stream's, which the view does not outlive.
	ctx    context.Context
	caller Caller
	send   func(engine.Change)

	templates, builds, sandboxes, snapshots, volumes, secrets kind

	lastStatus engine.Status
	away       []engine.WorkerID
	// sent holds the operations that finished since horizon, so that a sweep repeats none. Earlier ones are all sent.
	sent    map[engine.OperationID]time.Time
	horizon time.Time
}

func newView(ctx context.Context, s *Events, caller Caller, send func(engine.Change)) *view {
	v := &view{Events: s, ctx: ctx, caller: caller, send: send}
	v.templates, v.builds, v.sandboxes = v.mirrorTemplates(), v.mirrorBuilds(), v.mirrorSandboxes()
	v.snapshots, v.volumes, v.secrets = v.mirrorSnapshots(), v.mirrorVolumes(), v.mirrorSecrets()
	return v
}

func (v *view) kinds() []kind {
	return []kind{v.templates, v.builds, v.sandboxes, v.snapshots, v.volumes, v.secrets}
}

// inTurn stops at the first step that fails.
func inTurn(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (v *view) readAll() error {
	steps := []func() error{v.checkToken, v.readWorkers}
	for _, k := range v.kinds() {
		steps = append(steps, k.readAll)
	}
	return inTurn(append(steps, v.sweepOperations)...)
}

func (v *view) replay() {
	v.send(engine.Change{Type: engine.ChangeStatus, Status: &v.lastStatus})
	for _, k := range v.kinds() {
		k.replay()
	}
}

// read reads what the topics name. An operation comes after the objects that it changed.
func (v *view) read(topics []store.Topic) (err error) {
	if slices.Contains(topics, store.TopicTokens) {
		err = v.checkToken()
	}
	var finished []engine.OperationID
	for i := 0; err == nil && i < len(topics); i++ {
		switch id := string(topics[i]); {
		case topics[i] == store.TopicWorkers:
			err = v.readWorkers()
		case topics[i] == store.TopicPools:
			err = inTurn(v.templates.readAll, v.readStatus)
		case topics[i] == store.SecretsTopic(v.caller.Org):
			err = v.secrets.readAll()
		case strings.HasPrefix(id, engine.SandboxIDPrefix):
			err = v.sandboxes.read(id)
		case strings.HasPrefix(id, engine.SnapshotIDPrefix):
			err = v.snapshots.read(id)
		case strings.HasPrefix(id, engine.VolumeIDPrefix):
			err = v.volumes.read(id)
		case strings.HasPrefix(id, engine.BuildIDPrefix):
			err = v.builds.read(id)
		case strings.HasPrefix(id, engine.OperationIDPrefix):
			finished = append(finished, engine.OperationID(id))
		}
	}
	if err != nil {
		return err
	}
	return v.sendOperations(finished)
}

// sweep forgets old operations, and finds the builds that have aged out of the store, which nothing announces.
func (v *view) sweep() error { return inTurn(v.sweepOperations, v.builds.readAll) }

func (v *view) checkToken() error {
	_, err := v.auth.Holder(v.ctx, v.caller.Token)
	return err
}

// readWorkers also reads the sandboxes if a worker has left or returned, since their conditions say so.
func (v *view) readWorkers() error {
	workers, err := v.Store.Workers(v.ctx)
	if err != nil {
		return err
	}
	var away []engine.WorkerID
	for _, worker := range workers {
		if worker.Away {
			away = append(away, worker.ID)
		}
	}
	if slices.Equal(away, v.away) {
		return v.readStatus()
	}
	v.away = away
	return inTurn(v.readStatus, v.sandboxes.readAll)
}

func (v *view) readStatus() error {
	status, err := v.nodes.Status(v.ctx, v.caller)
	if err == nil && !alike(v.lastStatus, status) {
		v.lastStatus = status
		v.send(engine.Change{Type: engine.ChangeStatus, Status: &status})
	}
	return err
}

// alike compares two statuses, and ignores what changes with every report of a worker.
func alike(before, after engine.Status) bool {
	near := func(a, b, step int) bool { return max(a-b, b-a) < step }
	sameNodes := slices.EqualFunc(before.Nodes, after.Nodes, func(a, b engine.Node) bool {
		sameFree := near(a.Capacity.FreeMemoryMiB, b.Capacity.FreeMemoryMiB, memoryStepMiB) &&
			near(a.Capacity.FreeDiskMiB, b.Capacity.FreeDiskMiB, diskStepMiB)
		b.LastSeen, b.Capacity.FreeMemoryMiB, b.Capacity.FreeDiskMiB = a.LastSeen, a.Capacity.FreeMemoryMiB, a.Capacity.FreeDiskMiB
		return sameFree && a == b
	})
	before.Nodes, after.Nodes = nil, nil
	return sameNodes && reflect.DeepEqual(before, after)
}

// sweepOperations sends the operations whose topics were lost, and moves the horizon. The first sweep only notes what is history.
func (v *view) sweepOperations() error {
	next := time.Now().Add(-store.CommitLag)
	finished, err := v.Store.FinishedSince(v.ctx, v.caller.Org, cmp.Or(v.horizon, next))
	if err != nil {
		return err
	}
	if v.sent == nil {
		v.sent = finished
	}
	if err := v.sendOperations(slices.Collect(maps.Keys(finished))); err != nil {
		return err
	}
	v.horizon = next
	maps.DeleteFunc(v.sent, func(_ engine.OperationID, at time.Time) bool { return at.Before(next) })
	return nil
}

// sendOperations sends those that are the organization's and new, in the order in which they finished.
func (v *view) sendOperations(ids []engine.OperationID) error {
	var fresh []store.Operation
	for _, id := range ids {
		if _, sent := v.sent[id]; sent {
			continue
		}
		operation, err := v.Store.Operation(v.ctx, v.caller.Org, id)
		if err != nil && engine.CodeOf(err) != engine.CodeNotFound {
			return err
		}
		if err == nil && operation.CompletedAt != nil && !operation.CompletedAt.Before(v.horizon) {
			fresh = append(fresh, operation)
		}
	}
	slices.SortFunc(fresh, func(a, b store.Operation) int {
		return cmp.Or(a.CompletedAt.Compare(*b.CompletedAt), cmp.Compare(a.Generation, b.Generation))
	})
	for _, operation := range fresh {
		v.sent[operation.ID] = *operation.CompletedAt
		v.send(engine.Change{Type: engine.ChangeOperation, Operation: &operation.Operation})
	}
	return nil
}
