package commands

import (
	"slices"

	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/connectwire"
	"example.com/space/engine/internal/e2b/edge"
)

const inputPieceBytes = 256 << 10

type inputRequest struct {
	target
	Input struct {
		Stdin []byte `json:"stdin"`
		PTY   []byte `json:"pty"`
	} `json:"input"`
}

func sendInput(c *connectwire.Call, in inputRequest) (none connectwire.Empty, err error) {
	p, err := in.find(c, running)
	if err != nil {
		return none, err
	}
	data := in.Input.Stdin
	switch {
	case p.Terminal && in.Input.Stdin != nil:
		return none, connectwire.Errorf(connectwire.FailedPrecondition, "process %d has a terminal: send its input through the SDK's pty module", p.PID)
	case p.Terminal:
		data = in.Input.PTY
	case in.Input.PTY != nil:
		return none, noTerminal(p)
	case !p.Stdin:
		return none, connectwire.Errorf(connectwire.FailedPrecondition, "stdin is not enabled for process %d: start it with stdin set to true", p.PID)
	}
	input, err := c.Agent.OpenInput(c, p.ID, "")
	if err != nil {
		return none, err
	}
	defer input.Close()
	for piece := range slices.Chunk(data, inputPieceBytes) {
		if err := input.Write(0, piece); err != nil {
			return none, err
		}
	}
	return none, nil
}

func closeStdin(c *connectwire.Call, in target) (none connectwire.Empty, err error) {
	p, err := in.find(c, running)
	if err != nil {
		return none, err
	}
	if p.Terminal {
		return none, connectwire.Errorf(connectwire.FailedPrecondition, "process %d has a terminal, which cannot be closed: send it Ctrl+D (0x04)", p.PID)
	}
	input, err := c.Agent.OpenInput(c, p.ID, "")
	if err != nil {
		return none, err
	}
	defer input.Close()
	return none, input.CloseStdin()
}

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
