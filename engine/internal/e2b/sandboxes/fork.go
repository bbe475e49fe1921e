package sandboxes

import (
	"net/http"

	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/edge"
)

type forkRequest struct {
	Timeout *seconds `json:"timeout"`
	Count   *int     `json:"count"`
}

type forkResult struct {
	Sandbox *connection `json:"sandbox,omitempty"`
	Error   *edge.Error `json:"error,omitempty"`
}

// fork succeeds once the children are recorded, whatever becomes of each: a retry would make them all again.
func (s server) fork(c *edge.Call, b sandbox) error {
	request, err := edge.Body[forkRequest](c.R)
	if err != nil {
		return err
	}
	fork := engine.Fork{Count: 1, Deadline: b.deadlineIn(request.Timeout.or(defaultTimeoutV1))}
	if request.Count != nil {
		fork.Count = *request.Count
	}
	if fork.Count == 0 {
		return invalid("a count of 0 is out of range: ask for 1 to %d", engine.MaxForks)
	}
	ctx, cancel := outlasting(c)
	defer cancel()
	forked, err := s.Sandboxes.Fork(ctx, c.Caller, b.ID, fork, once(c, "/"+string(b.ID)+":fork"))
	if err != nil {
		return err
	}
	results := make([]forkResult, len(forked.Children))
	for i, child := range forked.Children {
		if err := s.awaitCreate(ctx, c, child); err != nil {
			results[i].Error = edge.Errorf(engine.CodeOf(err).HTTPStatus(), "%s", err)
		} else {
			results[i].Sandbox = &connection{identify(child.SandboxID, b.template()), s.accessTo(c, child.SandboxID, b.Settings)}
		}
	}
	return c.Reply(http.StatusCreated, results)
}
