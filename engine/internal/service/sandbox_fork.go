package service

import (
	"cmp"
	"context"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
)

// Fork copies a sandbox with its memory and disk.
func (s *Sandboxes) Fork(
	ctx context.Context, caller Caller, id engine.SandboxID, request engine.Fork, options Options,
) (engine.Forked, error) {
	parent, err := s.admitCopy(ctx, caller, id)
	if err := cmp.Or(err, request.Validate()); err != nil {
		return engine.Forked{}, err
	}
	return once(ctx, s.shared, caller, options.Key, request, func(seed seed) (forked engine.Forked, err error) {
		for _, name := range request.Names() {
			if err := s.Store.CheckName(ctx, caller.Org, store.SandboxKind, name); err != nil {
				return forked, err
			}
		}
		capture := engine.OperationID(engine.OperationIDPrefix + seed)
		snapshot := store.NewSnapshot{ID: snapshotOf(capture), Operation: capture, Org: caller.Org, Sandbox: parent.ID}
		fork := store.NewFork{Snapshot: snapshot, CreatedBy: caller.Owner.User, Fork: request, Reseal: s.Key.Reseal}
		if request.Snapshot != "" {
			from, err := s.Store.Snapshot(ctx, caller.Org, request.Snapshot)
			if fork.From = &from; err != nil {
				return forked, err
			}
		}
		creates, err := s.Store.Fork(ctx, fork)
		if err != nil && (options.Key.Value != "" || engine.CodeOf(err).Retryable()) {
			// The obstacle may be this request's own work, from before a crash, in another process, or whose reply was lost.
			if earlier, _ := s.Store.Children(ctx, caller.Org, snapshot.ID); len(earlier) > 0 {
				creates, err = earlier, nil
			}
		}
		if err != nil {
			return forked, err
		}
		deadline := time.Now().Add(options.Wait)
		for _, create := range creates {
			forked.Children = append(forked.Children, s.refAfter(ctx, caller, create, time.Until(deadline)))
		}
		return forked, nil
	})
}
