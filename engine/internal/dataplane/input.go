package dataplane

import (
	"context"

	"github.com/google/uuid"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
)

// input carries one socket's input to a process. Its connection to the guest is opened at first need, and again
// after a pause or a suspend has cut it: that wakes the sandbox.
type input struct {
	guest   *guestapi.Client
	process engine.ProcessID
	conn    *guestapi.Input
	// writer identifies the client to the agent, which drops the frames that a writer repeats.
	writer string
	// counted is set for a client that names no writer, and so need not number its frames.
	counted *engine.Seq
}

func newInput(guest *guestapi.Client, process engine.ProcessID, inputID string) *input {
	if inputID == "" {
		return &input{guest: guest, process: process, writer: uuid.NewString(), counted: new(engine.Seq)}
	}
	return &input{guest: guest, process: process, writer: inputID}
}

// write sends input frames, or one that closes stdin.
func (i *input) write(ctx context.Context, frames []engine.Frame) error {
	var pieces []guestapi.InputPiece
	for _, frame := range frames {
		if i.counted != nil {
			*i.counted++
			frame.Seq = *i.counted
		}
		pieces = append(pieces, guestapi.InputPiece{Seq: frame.Seq, Data: frame.Data})
	}
	send := func(conn *guestapi.Input) error { return conn.WriteAll(pieces) }
	if frames[0].Type == engine.FrameCloseStdin {
		send = (*guestapi.Input).CloseStdin
	}
	reused := i.conn != nil
	err := i.withConn(ctx, send)
	if reused && engine.CodeOf(err).Retryable() {
		i.disconnect()
		err = i.withConn(ctx, send)
	}
	return err
}

func (i *input) withConn(ctx context.Context, send func(*guestapi.Input) error) (err error) {
	if i.conn == nil {
		if i.conn, err = i.guest.OpenInput(ctx, i.process, i.writer); err != nil {
			return err
		}
	}
	return send(i.conn)
}

func (i *input) disconnect() {
	if i.conn != nil {
		_ = i.conn.Close()
		i.conn = nil
	}
}
