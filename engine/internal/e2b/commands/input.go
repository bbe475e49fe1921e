package commands

import (
	"iter"
	"slices"

	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/connectwire"
)

const inputPieceBytes = 256 << 10

// typed is bytes for either a pipe or a terminal.
type typed struct {
	Input struct {
		Stdin []byte `json:"stdin"`
		PTY   []byte `json:"pty"`
	} `json:"input"`
}

func (t typed) sendTo(c *connectwire.Call, p engine.Process) error {
	data := t.Input.Stdin
	switch {
	case p.Terminal && t.Input.Stdin != nil:
		return connectwire.Errorf(connectwire.FailedPrecondition,
			"process %d has a terminal: send its input through the SDK's pty module", p.PID)
	case p.Terminal:
		data = t.Input.PTY
	case t.Input.PTY != nil:
		return noTerminal(p)
	case !p.Stdin:
		return connectwire.Errorf(connectwire.FailedPrecondition,
			"stdin is not enabled for process %d: start it with stdin set to true", p.PID)
	}
	input, err := c.Agent.OpenStrictInput(c, p.ID)
	if err != nil {
		return err
	}
	defer input.Close()
	for piece := range slices.Chunk(data, inputPieceBytes) {
		if err := input.Write(0, piece); err != nil {
			return err
		}
	}
	return nil
}

type inputRequest struct {
	target
	typed
}

func sendInput(c *connectwire.Call, in inputRequest) (none connectwire.Empty, err error) {
	p, err := in.find(c, running)
	if err != nil {
		return none, err
	}
	return none, in.sendTo(c, p)
}

type inputEvent struct {
	Start     *target            `json:"start"`
	Data      *typed             `json:"data"`
	Keepalive *connectwire.Empty `json:"keepalive"`
}

func streamInput(c *connectwire.Call, events iter.Seq[inputEvent]) (err error) {
	var p engine.Process
	for event := range events {
		switch {
		case event.Start != nil:
			p, err = event.Start.find(c, running)
		case event.Data != nil && p.ID == "":
			err = connectwire.Errorf(connectwire.InvalidArgument, "input came before the start event, which names the process")
		case event.Data != nil:
			err = event.Data.sendTo(c, p)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func closeStdin(c *connectwire.Call, in target) (none connectwire.Empty, err error) {
	p, err := in.find(c, running)
	if err != nil {
		return none, err
	}
	if p.Terminal {
		return none, connectwire.Errorf(connectwire.FailedPrecondition,
			"process %d has a terminal, which cannot be closed: send it Ctrl+D (0x04)", p.PID)
	}
	input, err := c.Agent.OpenInput(c, p.ID, "")
	if err != nil {
		return none, err
	}
	defer input.Close()
	return none, input.CloseStdin()
}
