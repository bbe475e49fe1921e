package commands

import (
	"math"

	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/connectwire"
)

type config struct {
	Cmd  string            `json:"cmd,omitempty"`
	Args []string          `json:"args,omitempty"`
	Envs map[string]string `json:"envs,omitempty"`
	Cwd  *string           `json:"cwd,omitempty"`
}

type terminal struct {
	Size struct {
		Cols uint32 `json:"cols"`
		Rows uint32 `json:"rows"`
	} `json:"size"`
}

func (t terminal) native() (engine.TerminalSize, error) {
	if max(t.Size.Cols, t.Size.Rows) > math.MaxUint16 {
		return engine.TerminalSize{}, connectwire.Errorf(connectwire.InvalidArgument,
			"a terminal has at most %d columns and rows", math.MaxUint16)
	}
	return engine.TerminalSize{Cols: uint16(t.Size.Cols), Rows: uint16(t.Size.Rows)}, nil
}

type reply struct {
	Event event `json:"event"`
}

// event has one field set.
type event struct {
	Start     *startEvent        `json:"start,omitempty"`
	Data      *dataEvent         `json:"data,omitempty"`
	End       *endEvent          `json:"end,omitempty"`
	Keepalive *connectwire.Empty `json:"keepalive,omitempty"`
}

type startEvent struct {
	PID int `json:"pid"`
}

type dataEvent struct {
	Stdout []byte `json:"stdout,omitempty"`
	Stderr []byte `json:"stderr,omitempty"`
	PTY    []byte `json:"pty,omitempty"`
}

type endEvent struct {
	ExitCode int    `json:"exitCode,omitempty"`
	Exited   bool   `json:"exited,omitempty"`
	Status   string `json:"status"`
	Error    string `json:"error,omitempty"`
}
