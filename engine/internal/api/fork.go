package api

import (
	"cmp"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
)

type forkInput struct {
	SandboxParam
	OperationParams
	Body *engine.Fork
}

func (s *Server) fork(c *call, in *forkInput) (engine.Forked, error) {
	request := *cmp.Or(in.Body, &engine.Fork{})
	parent, idErr := engine.ParseSandboxID(in.SandboxID)
	patience, waitErr := in.patience(briefWait)
	if err := cmp.Or(idErr, waitErr, request.Validate()); err != nil {
		return engine.Forked{}, err
	}
	return once(s, c, in.KeyParam, request, func(seed seed) (forked engine.Forked, err error) {
		if err := s.Store.CheckName(c, c.Org, store.SandboxKind, request.Name); err != nil {
			return forked, err
		}
		capture := engine.OperationID(engine.OperationIDPrefix + seed)
		snapshot := store.NewSnapshot{ID: snapshotOf(capture), Operation: capture, Org: c.Org, Sandbox: parent}
		creates, err := s.Store.Fork(c, store.NewFork{
			Snapshot: snapshot, CreatedBy: c.Owner.User, Count: max(request.Count, 1), Name: request.Name, Deadline: request.Deadline, Reseal: s.Key.Reseal,
		})
		if err != nil && in.Key != "" {
			// The obstacle may be this request's own work, from before a crash or in another process.
			if earlier, _ := s.Store.Children(c, c.Org, snapshot.ID); len(earlier) > 0 {
				creates, err = earlier, nil
			}
		}
		if err != nil {
			return forked, err
		}
		deadline := time.Now().Add(patience)
		for _, create := range creates {
			ref := engine.OperationRef{OperationID: create.ID, SandboxID: create.Sandbox}
			if create = s.await(c, create, time.Until(deadline)); create.State.Done() {
				ref.Operation = &create.Operation
			}
			forked.Children = append(forked.Children, ref)
		}
		return forked, nil
	})
}
