package qemu

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net"

	"example.com/space/engine/internal/worker/vmm"
)

// monitor is one conversation in QMP, QEMU's control protocol.
type monitor struct {
	conn    net.Conn
	replies *json.Decoder
}

type request struct {
	Execute   string    `json:"execute"`
	Arguments arguments `json:"arguments,omitzero"`
	ID        string    `json:"id"`
}

// arguments is the union of all commands' arguments.
type arguments struct {
	Filename    string `json:"filename,omitempty"`
	Live        *bool  `json:"live,omitempty"`
	CommandLine string `json:"command-line,omitempty"`

	Driver  string      `json:"driver,omitempty"`
	Node    string      `json:"node-name,omitempty"`
	File    string      `json:"file,omitempty"`
	Locking string      `json:"locking,omitempty"`
	Discard string      `json:"discard,omitempty"`
	Size    *int64      `json:"size,omitempty"`
	Nodes   []arguments `json:"options,omitempty"`
}

// message is a greeting, an event or a reply; only a reply has any of these fields.
type message struct {
	ID     string  `json:"id"`
	Return *result `json:"return"`
	Error  *struct {
		Description string `json:"desc"`
	} `json:"error"`
}

type result struct {
	Running bool   `json:"running"`
	Status  string `json:"status"`
}

// UnmarshalJSON takes the text that a human-monitor-command prints as the Status.
func (r *result) UnmarshalJSON(text []byte) error {
	if text[0] == '"' {
		return json.Unmarshal(text, &r.Status)
	}
	type fields result
	return json.Unmarshal(text, (*fields)(r))
}

// withMonitor connects to QEMU's monitor for the duration of talk. QEMU accepts one client at a time, so no connection
// is kept.
func withMonitor(ctx context.Context, socket string, talk func(*monitor) error) error {
	const maxFromQEMU = 16 << 20
	conn, err := vmm.DialSocket(ctx, socket)
	if err != nil {
		return fmt.Errorf("reach QEMU's monitor: %w", err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	m := &monitor{conn: conn, replies: json.NewDecoder(io.LimitReader(conn, maxFromQEMU))}
	if _, err = m.call(request{Execute: "qmp_capabilities"}); err == nil {
		err = talk(m)
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// call matches its reply by a random id: QEMU sends the reply to an abandoned command to the next client, which may be
// another engine.
func (m *monitor) call(command request) (result, error) {
	command.ID = rand.Text()
	err := json.NewEncoder(m.conn).Encode(command)
	for err == nil {
		var reply message
		switch err = m.replies.Decode(&reply); {
		case reply.ID != command.ID && reply.ID != "": // an error has no id if QEMU could not read the command
		case reply.Return != nil:
			return *reply.Return, nil
		case reply.Error != nil:
			return result{}, fmt.Errorf("QEMU refused %s: %q", command.Execute, reply.Error.Description)
		}
	}
	return result{}, fmt.Errorf("QEMU did not answer %s: %w", command.Execute, err)
}
