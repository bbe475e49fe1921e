package sandboxes

import (
	"cmp"
	"context"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/edge"
	"example.com/space/engine/internal/service"
)

// seconds is a timeout as E2B writes it.
type seconds uint32

const (
	defaultTimeoutV1 seconds = 15
	defaultTimeoutV2 seconds = 300
	// leastAfterResume is what E2B gives a sandbox that traffic has resumed, however short its own timeout was.
	leastAfterResume seconds = 300
)

// duration is never zero, which to the engine means no deadline and to E2B means now.
func (t seconds) duration() engine.Duration {
	return engine.Duration(max(time.Duration(t)*time.Second, time.Millisecond))
}

func (t *seconds) or(fallback seconds) seconds { return *cmp.Or(t, &fallback) }

func (b sandbox) onTimeout() engine.IdleAction {
	switch {
	case b.Deadline != nil:
		return b.Deadline.Action
	case b.AutoPause:
		return engine.IdleSuspend
	default:
		return engine.IdleDelete
	}
}

func (b sandbox) deadlineIn(timeout seconds) *engine.SetDeadline {
	return &engine.SetDeadline{After: timeout.duration(), Action: b.onTimeout()}
}

// extend leaves a native sandbox without a deadline as it is: connecting to one must not doom it.
func (s server) extend(ctx context.Context, caller service.Caller, b sandbox, timeout seconds) error {
	if b.native() && b.Deadline == nil {
		return nil
	}
	deadline := b.deadlineIn(timeout)
	deadline.ExtendOnly = true
	_, err := s.Sandboxes.Update(ctx, caller, b.ID, engine.UpdateSandbox{Deadline: deadline})
	return err
}

// mustRun answers as E2B does, where a paused sandbox is not among those that have a timeout.
// One that the engine has put to sleep still has its own, which its client must be able to put off.
func (b sandbox) mustRun() error {
	asleep := b.State == engine.StatePaused || b.State == engine.StateSuspended
	if b.state() == running || b.Deadline != nil && (asleep || b.halted()) {
		return nil
	}
	return engine.Errorf(engine.CodeNotFound, "sandbox %s is paused: connect to it first", edge.Shorten(b.ID))
}

func (s server) setTimeout(c *edge.Call, b sandbox) error {
	request, err := edge.Body[struct {
		Timeout *seconds `json:"timeout"`
	}](c.R)
	if err := cmp.Or(err, b.mustRun()); err != nil {
		return err
	}
	if request.Timeout == nil {
		return invalid("the request has no timeout: give the seconds from now")
	}
	_, err = s.Sandboxes.Update(c, c.Caller, b.ID, engine.UpdateSandbox{Deadline: b.deadlineIn(*request.Timeout)})
	return c.NoContent(err)
}

func (s server) refresh(c *edge.Call, b sandbox) error {
	request, err := edge.Body[struct {
		Duration seconds `json:"duration"`
	}](c.R)
	if err := cmp.Or(err, b.mustRun()); err != nil {
		return err
	}
	return c.NoContent(s.extend(c, c.Caller, b, max(request.Duration, defaultTimeoutV1)))
}
