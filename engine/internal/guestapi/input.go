package guestapi

import (
	"cmp"
	"context"
	"sync"

	"example.com/space/engine"
)

// Input feeds a process's stdin or terminal. Close may be called while another method waits.
type Input struct {
	mu     sync.Mutex
	call   *call
	frames []byte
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
	return i.WriteAll([]InputPiece{{Seq: seq, Data: data}})
}

// InputPiece is the arguments of one Write.
type InputPiece struct {
	Seq  engine.Seq
	Data []byte
}

// WriteAll writes several pieces in one round trip. It returns the first error, and the agent may have queued any of them.
func (i *Input) WriteAll(pieces []InputPiece) error {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.frames = i.frames[:0]
	for _, piece := range pieces {
		if len(piece.Data) > MaxWorkerPayload-seqBytes {
			return engine.Errorf(engine.CodeInvalidRequest,
				"%d bytes of input are too many for one frame: send smaller pieces", len(piece.Data))
		}
		start := len(i.frames)
		i.frames = append(append(i.frames, make([]byte, NumberedHeaderBytes)...), piece.Data...)
		PutNumberedHeader(i.frames[start:], FrameInput, piece.Seq)
	}
	return i.exchange(i.frames, len(pieces))
}

// CloseStdin ends the input after the queued data. On a terminal it sends the end-of-file character.
func (i *Input) CloseStdin() error {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.exchange(Encode(FrameCloseStdin, nil), 1)
}

// exchange reads every answer, also after a refusal, so that none is left for the next exchange.
// It reads while it sends, since an agent may answer one frame before it takes the next.
func (i *Input) exchange(frames []byte, count int) (err error) {
	if count == 1 {
		if err := i.call.send(frames); err != nil {
			return err
		}
		return i.call.expectDone()
	}
	sent := make(chan error, 1)
	go func() { sent <- i.call.send(frames) }()
	for range count {
		err = cmp.Or(err, i.call.expectDone())
	}
	return cmp.Or(err, <-sent)
}

// Close disconnects, and leaves stdin open.
func (i *Input) Close() error { return i.call.Close() }
