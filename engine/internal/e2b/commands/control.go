package commands

import (
	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/connectwire"
	"example.com/space/engine/internal/e2b/edge"
)

// signal is an enum, which protobuf's JSON gives by name or by number.
type signal engine.Signal

func (s *signal) UnmarshalJSON(text []byte) error {
	known, ok := map[string]signal{`"SIGNAL_SIGKILL"`: 9, "9": 9, `"SIGNAL_SIGTERM"`: 15, "15": 15}[string(text)]
	if !ok {
		return edge.Unsupported("the signal %.40s", text)
	}
	*s = known
	return nil
}

type signalRequest struct {
	target
	Signal signal `json:"signal"`
}

func sendSignal(c *connectwire.Call, in signalRequest) (none connectwire.Empty, err error) {
	if in.Signal == 0 {
		return none, connectwire.Errorf(connectwire.InvalidArgument, "the signal is missing: give SIGNAL_SIGTERM or SIGNAL_SIGKILL")
	}
	p, err := in.find(c, running)
	if err != nil {
		return none, err
	}
	return none, c.Worker.Signal(c, refOf(c, p), engine.Signal(in.Signal))
}

type updateRequest struct {
	target
	PTY *terminal `json:"pty"`
}

func update(c *connectwire.Call, in updateRequest) (none connectwire.Empty, err error) {
	p, err := in.find(c, running)
	if err != nil || in.PTY == nil {
		return none, err
	}
	if !p.Terminal {
		return none, noTerminal(p)
	}
	size, err := in.PTY.native()
	if err != nil {
		return none, err
	}
	return none, c.Agent.Resize(c, p.ID, size)
}

func noTerminal(p engine.Process) error {
	return connectwire.Errorf(connectwire.FailedPrecondition, "process %d has no terminal: start it through the SDK's pty module", p.PID)
}
