package dataplane

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"example.com/space/engine"
	"example.com/space/engine/internal/sessionwire"
)

const (
	// maxQueuedFrames bounds tiny frames, as engine.InputWindowBytes bounds large ones.
	maxQueuedFrames = 1024
	// A batch of input ends at half of the window, so that the client can refill the other half meanwhile.
	batchBytes     = engine.InputWindowBytes / 2
	batchFrames    = 64
	controlTimeout = 30 * time.Second
	// settleTimeout is how long the end of a session waits for the frames that came before it.
	settleTimeout = time.Second
	// performers is how many goroutines carry out frames: read and feed.
	performers = 2
)

// frameHandler carries out a client's frames. Input waits in a queue so that control frames can pass it,
// and answers wait in another so that unread output holds up neither.
type frameHandler struct {
	client   *socket
	attached *attachment
	inputID  string
	input    *input
	terminal *terminal

	// started closes once the guest knows the process.
	started     chan struct{}
	markStarted func()
	window      *semaphore.Weighted
	queue       chan *engine.Frame
	answers     chan *engine.Event
	performing  *semaphore.Weighted
	// afterBatch is a frame that feed took from the queue, and that did not belong in the last batch.
	afterBatch *engine.Frame
}

func newFrameHandler(client *socket, attached *attachment, inputID string) *frameHandler {
	started := make(chan struct{})
	guest, process := guestOf(attached.route, attached.request.Sandbox), attached.request.Process
	return &frameHandler{
		client: client, attached: attached, inputID: inputID,
		input:       newInput(guest, process, inputID),
		terminal:    newTerminal(guest, guestOf(attached.route.WithoutWake(), attached.request.Sandbox), process),
		started:     started,
		markStarted: sync.OnceFunc(func() { close(started) }),
		window:      semaphore.NewWeighted(engine.InputWindowBytes),
		queue:       make(chan *engine.Frame, maxQueuedFrames),
		answers:     make(chan *engine.Event, maxQueuedFrames),
		performing:  semaphore.NewWeighted(performers),
	}
}

// read takes the client's frames until one ends the session.
func (h *frameHandler) read(ctx context.Context) error {
	for {
		frame, err := h.client.read()
		if err == nil {
			err = h.validate(frame)
		}
		if err != nil {
			return err
		}
		switch frame.Type {
		case engine.FrameClose:
			h.leave(ctx, frame)
			return errClientClosed
		case engine.FrameInput, engine.FrameCloseStdin:
			err = h.enqueue(ctx, frame)
		default:
			err = h.perform(ctx, []engine.Frame{frame}, func() error { return h.control(ctx, frame) })
		}
		if err != nil {
			return err
		}
	}
}

func (h *frameHandler) validate(frame engine.Frame) error {
	switch frame.Type {
	case engine.FrameInput:
		if frame.Seq == 0 && h.inputID != "" {
			return engine.Errorf(engine.CodeInvalidRequest, "input under an input_id needs a seq: number the frames from 1")
		}
		if len(frame.Data) > engine.MaxInputBytes {
			return engine.Errorf(engine.CodeInvalidRequest,
				"an input frame holds %d bytes: send at most %d in each", len(frame.Data), engine.MaxInputBytes)
		}
	case engine.FrameResize:
		if frame.Cols == 0 || frame.Rows == 0 {
			return engine.Errorf(engine.CodeInvalidRequest, "a resize frame needs cols and rows above zero")
		}
	case engine.FrameSignal:
		if frame.Signal < 1 || frame.Signal > engine.MaxSignal {
			return engine.Errorf(engine.CodeInvalidRequest, "signal %d is out of range: send 1 to %d", frame.Signal, engine.MaxSignal)
		}
	case engine.FrameCloseStdin, engine.FrameHeartbeat, engine.FrameClose:
	default:
		return engine.Errorf(engine.CodeInvalidRequest,
			"a frame of type %.40q has no place here: send input, resize, signal, close_stdin, heartbeat or close", frame.Type)
	}
	return nil
}

func (h *frameHandler) enqueue(ctx context.Context, frame engine.Frame) error {
	if err := h.window.Acquire(ctx, int64(len(frame.Data))); err != nil {
		return err
	}
	return put(ctx, h.queue, &frame)
}

// leave gives the queued input a short time to reach the process. feed ends the session when it comes to the close frame.
func (h *frameHandler) leave(ctx context.Context, frame engine.Frame) {
	ctx, cancel := context.WithTimeout(ctx, settleTimeout)
	defer cancel()
	_ = put(ctx, h.queue, &frame)
	<-ctx.Done()
}

// feed passes queued input to the process, in order.
func (h *frameHandler) feed(ctx context.Context) error {
	defer h.input.disconnect()
	for {
		batch, err := h.nextBatch(ctx)
		if err != nil {
			return err
		}
		if batch[0].Type == engine.FrameClose {
			return errClientClosed
		}
		if err := h.perform(ctx, batch, func() error { return h.write(ctx, batch) }); err != nil {
			return err
		}
		for _, frame := range batch {
			h.window.Release(int64(len(frame.Data)))
			sessionwire.Recycle(frame.Data)
		}
	}
}

// nextBatch waits for a queued frame. To an input frame it adds those that wait behind it, since a round trip to an
// emulated guest costs more than a frame's data.
func (h *frameHandler) nextBatch(ctx context.Context) ([]engine.Frame, error) {
	first := h.afterBatch
	if h.afterBatch = nil; first == nil {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case first = <-h.queue:
		}
	}
	batch := []engine.Frame{*first}
	for size := len(first.Data); first.Type == engine.FrameInput && size < batchBytes && len(batch) < batchFrames && len(h.queue) > 0; {
		next := <-h.queue
		if next.Type != engine.FrameInput {
			h.afterBatch = next
			break
		}
		batch, size = append(batch, *next), size+len(next.Data)
	}
	return batch, nil
}

// perform carries out frames of one type and answers each. A failure that a new connection may cure ends the session.
// Any other is answered by an error with the frame's number, and the output goes on.
func (h *frameHandler) perform(ctx context.Context, frames []engine.Frame, act func() error) error {
	select {
	case <-h.started:
	case <-ctx.Done():
	}
	if err := h.performing.Acquire(ctx, 1); err != nil {
		return err
	}
	defer h.performing.Release(1)
	answer := engine.Event{Type: engine.EventControlAccepted}
	if frames[0].Type == engine.FrameInput {
		answer.Type = engine.EventInputAccepted
	}
	// The agent forgets a process that has exited. What is sent to it then is dropped, as the exit is on its way.
	if err := act(); err != nil && engine.CodeOf(err) != engine.CodeNotFound {
		if ctx.Err() != nil {
			return ctx.Err() // The end of the session cut the frame short, and the client is told why it ended.
		}
		failure := h.client.explain(err)
		if failure.Retryable {
			return failure
		}
		answer = errorEvent(failure)
	}
	if frames[0].Type == engine.FrameResize {
		return nil // It has no number to answer, and without a terminal it means nothing.
	}
	for _, frame := range frames {
		answer.Seq = frame.Seq
		if err := put(ctx, h.answers, new(answer)); err != nil {
			return err
		}
	}
	return nil
}

// write first applies any resize that was held back, since the input may depend on it.
func (h *frameHandler) write(ctx context.Context, frames []engine.Frame) error {
	if err := h.terminal.flush(ctx, h.terminal.guest); engine.CodeOf(err).Retryable() {
		return err
	}
	return h.input.write(ctx, frames)
}

func (h *frameHandler) control(ctx context.Context, frame engine.Frame) error {
	ctx, cancel := context.WithTimeout(ctx, controlTimeout)
	defer cancel()
	switch frame.Type {
	case engine.FrameResize:
		return h.terminal.resize(ctx, engine.TerminalSize{Cols: frame.Cols, Rows: frame.Rows})
	case engine.FrameSignal:
		return h.attached.route.Worker.Signal(ctx, h.attached.request.ProcessRef, frame.Signal)
	default:
		return nil
	}
}

// sendAnswers runs until the session ends, and then sends what is still queued.
func (h *frameHandler) sendAnswers(ctx context.Context) error {
	for ctx.Err() == nil || len(h.answers) > 0 {
		select {
		case <-ctx.Done():
		case answer := <-h.answers:
			if err := h.client.send(*answer); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

// settle waits for the frames under way and admits no more, so that the one that ended the process is still answered.
func (h *frameHandler) settle(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, settleTimeout)
	defer cancel()
	_ = h.performing.Acquire(ctx, performers)
}

func put[T any](ctx context.Context, queue chan<- T, value T) error {
	select {
	case queue <- value:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
