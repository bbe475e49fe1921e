package sandboxes

import (
	"cmp"
	"context"
	"net/http"

	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/edge"
)

// kill waits, so that the sandbox's quota and volumes are free when it returns.
func (s server) kill(c *edge.Call, b sandbox) error {
	return c.NoContent(s.Perform(c, c.Caller, engine.OpDeleteSandbox, b.ID))
}

type connectRequest struct {
	Timeout  *seconds `json:"timeout"`
	Memory   *bool    `json:"memory"`
	CPUCount int      `json:"cpuCount"`
	MemoryMB int      `json:"memoryMB"`
}

func (r connectRequest) resizes(size engine.Resources) bool {
	return cmp.Or(r.CPUCount, size.VCPU) != size.VCPU || cmp.Or(r.MemoryMB, size.MemoryMiB) != size.MemoryMiB
}

func (s server) connect(c *edge.Call, b sandbox) error {
	request, err := edge.Body[connectRequest](c.R)
	if err := cmp.Or(err,
		refuseIf(request.resizes(b.Resources), "another cpuCount or memoryMB on connect (a sandbox keeps its size)")); err != nil {
		return err
	}
	// A sandbox that woke must get its deadline.
	ctx, cancel := outlasting(c)
	defer cancel()
	status := http.StatusOK
	if b.state() == paused {
		status = http.StatusCreated
	}
	switch {
	case b.state() == paused && off(request.Memory), b.rebootsOnResume():
		err = s.Perform(ctx, c.Caller, engine.OpRestartSandbox, b.ID)
	case b.halted():
		err = engine.Errorf(engine.CodeConflict,
			"sandbox %s has %s, and its processes are gone: connect with memory: false, or run `space restart %s`, "+
				"to boot it from its disk", edge.Shorten(b.ID), b.State, b.Label())
	case b.State != engine.StateRunning:
		err = s.Perform(ctx, c.Caller, engine.OpWakeSandbox, b.ID)
	}
	if err == nil {
		err = s.noteKeptMemory(ctx, c, b, false)
	}
	if err == nil {
		err = s.extend(ctx, c.Caller, b, request.Timeout.or(defaultTimeoutV2))
	}
	if err != nil {
		return err
	}
	return c.Reply(status, connection{identify(b.ID, b.template()), s.accessTo(c, b.ID, b.Settings)})
}

type pauseRequest struct {
	Memory              *bool `json:"memory"`
	RequireHealthyGuest bool  `json:"requireHealthyGuest"`
}

func (s server) pause(c *edge.Call, b sandbox) error {
	request, err := edge.Body[pauseRequest](c.R)
	if err := cmp.Or(err, refuseIf(request.RequireHealthyGuest, "requireHealthyGuest")); err != nil {
		return err
	}
	if b.State == engine.StateSuspended || b.halted() {
		return s.keepPaused(c, b)
	}
	ctx, cancel := outlasting(c)
	defer cancel()
	if off(request.Memory) {
		// The boot that E2B does on resume is done now, so that nothing of the memory is stored.
		err = s.Perform(ctx, c.Caller, engine.OpRestartSandbox, b.ID)
	}
	if err == nil {
		err = s.noteKeptMemory(ctx, c, b, true)
	}
	if err == nil {
		err = s.Perform(ctx, c.Caller, engine.OpSuspendSandbox, b.ID)
	}
	// The SDKs take a 409 to mean that the sandbox is paused.
	if code := engine.CodeOf(err); code == engine.CodeConflict || code == engine.CodeFailedPrecondition {
		return edge.Errorf(http.StatusBadRequest, "%s", err)
	}
	return c.NoContent(err)
}

// rebootsOnResume reports whether a timeout has paused a sandbox that asked for no memory to be kept then.
func (b sandbox) rebootsOnResume() bool {
	return b.AutoPauseReboots && !b.KeptMemory && b.state() == paused && !b.halted() && b.Deadline == nil
}

func (s server) noteKeptMemory(ctx context.Context, c *edge.Call, b sandbox, kept bool) (err error) {
	if b.AutoPauseReboots && b.KeptMemory != kept {
		b.KeptMemory = kept
		_, err = s.Sandboxes.Update(ctx, c.Caller, b.ID, engine.UpdateSandbox{Annotations: b.Settings.Annotations()})
	}
	return err
}

// keepPaused removes the timeout of a sandbox that only the engine had stopped, since its client now counts on it to stay.
func (s server) keepPaused(c *edge.Call, b sandbox) error {
	if b.Deadline == nil {
		return engine.Errorf(engine.CodeConflict, "sandbox %s is already paused", edge.Shorten(b.ID))
	}
	_, err := s.Sandboxes.Update(c, c.Caller, b.ID, engine.UpdateSandbox{Deadline: &engine.SetDeadline{}})
	if err == nil {
		err = s.noteKeptMemory(c, c, b, true)
	}
	if engine.CodeOf(err) == engine.CodeConflict { // Its delete has begun.
		err = engine.Errorf(engine.CodeNotFound, "%s", err)
	}
	return c.NoContent(err)
}
