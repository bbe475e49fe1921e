package guestapi

import (
	"context"
	"sync"

	"example.com/space/engine"
)

// Input feeds a process's stdin or terminal. Close may be called while another method waits.
type Input struct {
	mu    sync.Mutex
	call  *call
	frame []byte
}

// OpenInput connects to a started process. A non-empty inputID names the writer across reconnects.
func (c *Client) OpenInput(ctx context.Context, id engine.ProcessID, inputID string) (*Input, error) {
	return c.openInput(ctx, Request{Op: OpInput, Process: id, InputID: inputID})
}

// OpenStrictInput connects a writer that never resends input. Its writes fail once the input has been closed.
func (c *Client) OpenStrictInput(ctx context.Context, id engine.ProcessID) (*Input, error) {
	return c.openInput(ctx, Request{Op: OpInput, Process: id, Strict: true})
}

func (c *Client) openInput(ctx context.Context, request Request) (*Input, error) {
	call, err := c.openAccepted(ctx, request)
	if err != nil {
		return nil, err
	}
	return &Input{call: call}, nil
}

// Write returns when the agent has queued data. Data is dropped without error if the process has ended or closed its
// stdin, or if seq is not above the last one of a named writer. A process that takes no input is engine.CodeFailedPrecondition.
func (i *Input) Write(seq engine.Seq, data []byte) error {
	if len(data) > MaxWorkerPayload-seqBytes {
		return engine.Errorf(engine.CodeInvalidRequest, "%d bytes of input are too many for one frame: send smaller pieces", len(data))
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	i.frame = append(append(i.frame[:0], make([]byte, NumberedHeaderBytes)...), data...)
	return i.exchange(PutNumberedHeader(i.frame, FrameInput, seq))
}

// CloseStdin ends the input after the queued data. On a terminal it sends the end-of-file character.
func (i *Input) CloseStdin() error {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.exchange(Encode(FrameCloseStdin, nil))
}

func (i *Input) exchange(frame []byte) error {
	if err := i.call.send(frame); err != nil {
		return err
	}
	return i.call.expectDone()
}

// Close disconnects, and leaves stdin open.
func (i *Input) Close() error { return i.call.Close() }
