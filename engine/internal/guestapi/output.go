package guestapi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"sync"

	"example.com/space/engine"
)

const (
	ackBatch = OutputWindow / 8
	// An agent overshoots its window only by what the pipes held when the process exited.
	maxUnacknowledged = 4 * OutputWindow
	maxPID            = 1 << 22
)

// Start starts a process and attaches to it. If the id exists it only attaches, from the first chunk that the agent
// still has; since acknowledgements are batched, the caller may have seen that one.
// A program that cannot start is no error here: its Output has only an exit.
func (c *Client) Start(ctx context.Context, spec ProcessSpec) (*Output, error) {
	return c.attach(ctx, Request{Op: OpStart, Process: spec.ID, Command: spec.CreateCommand})
}

// Run runs a command to its end, and drops its output and its exit.
func (c *Client) Run(ctx context.Context, command engine.CreateCommand) error {
	_, err := c.RunTo(ctx, command, io.Discard)
	return err
}

// RunTo runs a command to its end, and writes both its streams to w as they come.
func (c *Client) RunTo(ctx context.Context, command engine.CreateCommand, w io.Writer) (engine.Exit, error) {
	output, err := c.Start(ctx, ProcessSpec{ID: engine.NewProcessID(), CreateCommand: command})
	if err != nil {
		return engine.Exit{}, err
	}
	defer output.Close()
	return output.Drain(func(chunk Chunk) error { _, err := w.Write(chunk.Data); return err })
}

// Drain passes each chunk to take, and finishes the process once it has exited.
func (o *Output) Drain(take func(Chunk) error) (engine.Exit, error) {
	for {
		chunk, exit, err := o.Next()
		if exit != nil {
			return *exit, o.Finish()
		}
		if err == nil {
			err = take(chunk)
		}
		if err := errors.Join(err, o.Ack(chunk.Seq)); err != nil {
			return engine.Exit{}, err
		}
	}
}

// Attach replaces any earlier attachment to a process, and acknowledges the chunks up to after.
// The output starts further on if later chunks were acknowledged before. An unknown process is engine.CodeNotFound.
func (c *Client) Attach(ctx context.Context, id engine.ProcessID, after engine.Seq) (*Output, error) {
	return c.attach(ctx, Request{Op: OpAttach, Process: id, After: after})
}

func (c *Client) attach(ctx context.Context, request Request) (*Output, error) {
	call, err := c.open(ctx, request)
	if err != nil {
		return nil, err
	}
	frame, err := call.expect(FrameAttached)
	if err != nil {
		_ = call.Close()
		return nil, err
	}
	var attached Attached
	if err := frame.Decode(&attached); err != nil {
		return nil, call.broken(err)
	}
	if attached.PID < 0 || attached.PID > maxPID || attached.Next <= request.After || attached.Next > math.MaxInt64/2 {
		return nil, call.broken(fmt.Errorf("impossible pid %d or first chunk %d", attached.PID, attached.Next))
	}
	return &Output{call: call, pid: attached.PID, acked: attached.Next - 1}, nil
}

// Output is an attachment to a process. One goroutine may call Next while others call the rest.
type Output struct {
	call *call
	pid  int
	exit *Exited

	sending sync.Mutex

	mu       sync.Mutex
	acked    engine.Seq
	costs    []int // of each chunk received after acked
	held     int   // the sum of costs
	released int   // the cost of the acknowledged chunks that the agent has not been told of
}

// PID is the process's id in the guest, or 0 if it could not start.
func (o *Output) PID() int { return o.pid }

// Next returns the next chunk, whose Data is valid until the next call, or finally the exit.
// If OutputOpen holds after an exit, the caller may go on, until it gets the exit again.
func (o *Output) Next() (Chunk, *engine.Exit, error) {
	if o.exit != nil && !o.exit.OutputOpen {
		return Chunk{}, &o.exit.Exit, nil
	}
	frame, err := o.call.receive()
	if err != nil {
		return Chunk{}, nil, err
	}
	var chunk Chunk
	switch frame.Type {
	case FrameStdout:
		chunk, err = o.admit(frame, Stdout)
	case FrameStderr:
		chunk, err = o.admit(frame, Stderr)
	case FrameExit:
		if o.exit, err = decodeExit(frame); err == nil {
			return Chunk{}, &o.exit.Exit, nil
		}
	default:
		err = frame.Unexpected()
	}
	if err != nil {
		return Chunk{}, nil, o.call.broken(err)
	}
	return chunk, nil, nil
}

// OutputOpen reports whether more output may follow the exit that Next has returned.
func (o *Output) OutputOpen() bool { return o.exit != nil && o.exit.OutputOpen }

func (o *Output) admit(frame Frame, stream Stream) (Chunk, error) {
	seq, data, err := frame.Numbered()
	if err != nil {
		return Chunk{}, err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if due := o.acked + engine.Seq(len(o.costs)) + 1; seq != due || len(data) == 0 {
		return Chunk{}, fmt.Errorf("chunk %d of %d bytes came in place of chunk %d", seq, len(data), due)
	}
	if o.held > maxUnacknowledged {
		return Chunk{}, errors.New("output overran its window")
	}
	cost := ChunkCost(len(data))
	o.costs = append(o.costs, cost)
	o.held += cost
	return Chunk{Seq: seq, Stream: stream, Data: data}, nil
}

func decodeExit(frame Frame) (*Exited, error) {
	var exit Exited
	if err := frame.Decode(&exit); err != nil {
		return nil, err
	}
	known := exit.Status == engine.ExitExited || exit.Status == engine.ExitSignaled || exit.Status == engine.ExitTimedOut
	if !known || exit.Code < 0 || exit.Code > math.MaxUint8 {
		return nil, fmt.Errorf("impossible exit %d, %.20q", exit.Code, exit.Status)
	}
	if exit.Reason != engine.ReasonNoUser && exit.Reason != engine.ReasonOutOfMemory { // A guest may claim no other reason.
		exit.Reason = legacyExitReason(exit.Exit)
	}
	if exit.Message = Printable(exit.Message); exit.Status == engine.ExitTimedOut {
		exit.Message = "the command was killed at its time limit: raise it with --timeout, or with timeout in the API"
	}
	return &exit, nil
}

// Ack lets the agent drop the chunks up to seq. It is cheap, since the agent is told in batches.
func (o *Output) Ack(seq engine.Seq) error {
	acked, due := o.release(seq)
	if !due {
		return nil
	}
	return o.send(EncodeNumbered(FrameAck, acked, nil))
}

func (o *Output) release(seq engine.Seq) (acked engine.Seq, due bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for ; o.acked < seq && len(o.costs) > 0; o.acked++ {
		o.held -= o.costs[0]
		o.released += o.costs[0]
		o.costs = o.costs[1:]
	}
	if due = o.released >= ackBatch; due {
		o.released = 0
	}
	return o.acked, due
}

// Finish says that the exit is recorded, so that the agent forgets the process, and throws any later output away.
// It awaits no answer. Close comes next.
func (o *Output) Finish() error { return o.send(Encode(FrameFinish, nil)) }

func (o *Output) send(frame []byte) error {
	o.sending.Lock()
	defer o.sending.Unlock()
	return o.call.send(frame)
}

// Close detaches. The process carries on.
func (o *Output) Close() error { return o.call.Close() }
