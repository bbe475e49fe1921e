package dataplane

import (
	"context"
	"io"
	"slices"
	"testing"

	"example.com/space/engine"
	"example.com/space/engine/internal/dataplane/workertest"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/internal/workerapi"
)

// answerLoser lets a request reach the agent and, once cut, loses the answer.
type answerLoser struct {
	io.ReadWriteCloser
	cut bool
}

func (c *answerLoser) Read(buffer []byte) (int, error) {
	n, err := c.ReadWriteCloser.Read(buffer)
	if c.cut {
		return 0, io.ErrClosedPipe
	}
	return n, err
}

func TestInputArrivesOnceAcrossACutConnection(t *testing.T) {
	for _, inputID := range []string{"", "named"} {
		r := newRig(t)
		var conn *answerLoser
		in := newInput(guestapi.NewClient(func(ctx context.Context) (io.ReadWriteCloser, error) {
			opened, err := r.DialGuest(ctx, "")
			conn = &answerLoser{ReadWriteCloser: opened}
			return conn, err
		}), process, inputID)
		for i, letter := range []byte("abc") {
			frame := engine.Frame{Type: engine.FrameInput, Data: []byte{letter}}
			if inputID != "" {
				frame.Seq = engine.Seq(i + 1)
			}
			r.check(in.write(r.ctx, []engine.Frame{frame}))
			conn.cut = true
		}
		in.disconnect()
		r.Do(func(s *workertest.State) {
			if string(s.Input) != "abc" {
				t.Errorf("with input_id %q the process got %q", inputID, s.Input)
			}
		})
	}
}

func TestTheLastResizeOfASleepingSandboxArrivesAfterItsWake(t *testing.T) {
	r := newRig(t)
	asleep := true
	tty := newTerminal(nil, guestapi.NewClient(func(ctx context.Context) (io.ReadWriteCloser, error) {
		if asleep {
			return nil, workerapi.ErrAsleep.For("sandbox")
		}
		return r.DialGuest(ctx, "")
	}), process)
	last := engine.TerminalSize{Cols: 100, Rows: 30}
	r.check(tty.resize(r.ctx, engine.TerminalSize{Cols: 1, Rows: 1}))
	r.check(tty.resize(r.ctx, last))
	asleep = false
	go tty.catchUp(r.ctx)
	r.check(r.Await(r.ctx, func(s *workertest.State) bool { return slices.Equal(s.Sizes, []engine.TerminalSize{last}) }))
}
