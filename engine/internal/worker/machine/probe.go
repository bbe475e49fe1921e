package machine

import (
	"context"
	"io"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
)

// Heard reports whether the agent has said anything since the last call.
func (m *Machine) Heard() bool { return m.liveness.heard.Swap(false) }

// Probe pings the agent, and reports whether it answered. After silenceLimit the machine is Silent, unless it is
// paused or excused meanwhile.
func (m *Machine) Probe(ctx context.Context, excused func() bool) (answered bool) {
	skip := func() bool { return m.paused.Load() || !m.Running() || excused() }
	return !skip() && m.liveness.probe(ctx, m.ping, skip)
}

// ping counts a refusal as an answer: the token may be changing.
func (m *Machine) ping(ctx context.Context) (answered bool) {
	agent := guestapi.NewClient(func(ctx context.Context) (io.ReadWriteCloser, error) {
		conn, err := m.dial(ctx)
		if err != nil {
			return nil, err
		}
		return guestapi.Authenticated(conn, m.token()), nil
	})
	return engine.CodeOf(agent.Ping(ctx)) != engine.CodeServiceUnavailable
}

// Silent reports whether the guest has stopped answering. Every call to it then fails at once, until ClearSilent.
func (m *Machine) Silent() bool { return m.liveness.silent() }

// ClearSilent ends a silence. Call it once a Probe has been answered.
func (m *Machine) ClearSilent() { m.liveness.clearSilent() }

// WhileAnswering returns a context that also ends when the machine goes Silent.
func (m *Machine) WhileAnswering(ctx context.Context) (context.Context, context.CancelFunc) {
	return m.liveness.bound(ctx)
}

// Pause implements vmm.VM.
func (m *Machine) Pause(ctx context.Context) error {
	m.paused.Store(true)
	return m.VM.Pause(ctx)
}

// Resume implements vmm.VM. A VMM that is stopped leaves its guest silent too, which ends the wait for it.
func (m *Machine) Resume(ctx context.Context) error {
	m.paused.Store(false)
	ctx, cancel := m.WhileAnswering(ctx)
	defer cancel()
	return m.VM.Resume(ctx)
}
