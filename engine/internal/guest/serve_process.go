package guest

import (
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/guest/pages"
	"example.com/space/engine/internal/guest/process"
	"example.com/space/engine/internal/guestapi"
)

// startLinger is how long the reply to a start waits for output or the exit, so that a short command's answer is one packet.
const startLinger = 20 * time.Millisecond

func (s *Server) attach(c *call) error {
	var (
		target *process.Process
		err    error
	)
	if c.Op == guestapi.OpStart {
		target, err = s.processes.Start(guestapi.ProcessSpec{ID: c.Process, CreateCommand: c.Command}, c.defaults)
	} else {
		target, err = s.processes.Get(c.Process)
	}
	if err != nil {
		return err
	}
	attachment, err := target.Attach(c.After, func() { _ = c.conn.Close() })
	if err != nil {
		return err
	}
	// The connection is closed before the attachment, so that no frame is on its way out when its buffer is reused.
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		sendOutput(c, target.PID(), attachment)
	}()
	s.readAcks(c, attachment)
	_ = c.conn.Close()
	attachment.Close()
	<-sent
	return nil
}

func sendOutput(c *call, pid int, attachment *process.Attachment) {
	if awaitsInput := c.Command.Stdin || c.Command.PTY != nil; c.Op == guestapi.OpStart && !awaitsInput {
		attachment.Linger(startLinger)
	}
	frames, more := attachment.Take(false)
	attached := guestapi.EncodeJSON(guestapi.FrameAttached, guestapi.Attached{PID: pid, Next: attachment.First})
	batch := append([]pages.Payload{{Head: attached}}, frames...)
	for {
		if pages.SendCopies(c.conn, batch) != nil {
			_ = c.conn.Close() // or a worker would wait for the rest, if only a pipe was lacking
			return
		}
		if !more {
			return
		}
		batch, more = attachment.Take(true)
	}
}

func (s *Server) readAcks(c *call, attachment *process.Attachment) {
	for {
		frame, err := c.frames.Next()
		if err != nil {
			return
		}
		if frame.Type == guestapi.FrameFinish {
			s.processes.Finish(c.Process)
			return
		}
		seq, _, err := frame.Numbered()
		if err != nil || frame.Type != guestapi.FrameAck {
			return
		}
		attachment.Ack(seq)
	}
}

func (s *Server) control(c *call) error {
	target, err := s.processes.Control(c.Process)
	if err != nil {
		return err
	}
	switch c.Op {
	case guestapi.OpSignal:
		return c.done(target.Signal(c.Signal))
	case guestapi.OpResize:
		return c.done(target.Resize(c.Size))
	default:
		feed(c, target)
		return nil
	}
}

// feed answers the request and then each frame of input, until the worker leaves.
// The answers to frames that arrive together leave in one packet.
func feed(c *call, target *process.Process) {
	answers := guestapi.Encode(guestapi.FrameDone, nil)
	for {
		if !c.frames.Buffered() && !pages.Readable(c.conn) {
			if c.send(answers) != nil {
				return
			}
			answers = answers[:0]
		}
		frame, unread, err := c.frames.Begin(pages.WorthBytes)
		if err != nil {
			return
		}
		seq, head, malformed := frame.Numbered()
		data, err := pages.Receive(c.conn, head, unread)
		if err != nil {
			return
		}
		switch {
		case frame.Type == guestapi.FrameCloseStdin:
			target.CloseStdin()
			data.Body.Close()
		case frame.Type != guestapi.FrameInput:
			err = frame.Unexpected()
		case malformed != nil:
			err = malformed
		case c.Strict && target.InputClosed():
			err = engine.Errorf(engine.CodeFailedPrecondition, "the process's stdin is closed, so it takes no more input")
		default:
			err = target.Write(c.InputID, seq, data)
		}
		if err != nil {
			data.Body.Close()
			answers = append(answers, guestapi.EncodeFailure(err)...)
		} else {
			answers = append(answers, guestapi.Encode(guestapi.FrameDone, nil)...)
		}
	}
}
