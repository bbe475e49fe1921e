package client

import (
	"crypto/rand"
	"io"
	"slices"
	"sync"

	"example.com/space/engine"
	"example.com/space/engine/internal/sessionwire"
)

// maxFramesInFlight bounds the frames that await acceptance. Small writes beyond it are gathered into large frames.
const maxFramesInFlight = 256

// input is what a session has to send. It keeps each frame until the engine accepts it, for the next socket to resend.
type input struct {
	id string
	// ready wakes the socket's sender.
	ready chan struct{}
	// writing keeps one Write's bytes together.
	writing sync.Mutex

	mu      sync.Mutex
	changed *sync.Cond
	frames  []engine.Frame // Not yet accepted, oldest first.
	bytes   int            // The data in frames.
	sent    int            // How many of frames the present socket has taken.
	lastSeq engine.Seq
	// sealed is the last frame that any socket has taken. The engine may have it, so it can no longer grow.
	sealed  engine.Seq
	size    *engine.TerminalSize
	sizeDue bool
	online  bool
	goodbye bool
	closed  bool
	err     error
}

func newInput() *input {
	in := &input{id: rand.Text(), ready: make(chan struct{}, 1)}
	in.changed = sync.NewCond(&in.mu)
	return in
}

// Write queues data, and waits while the window is full.
func (in *input) Write(data []byte) (int, error) {
	in.writing.Lock()
	defer in.writing.Unlock()
	written := 0
	for piece := range slices.Chunk(data, engine.MaxInputBytes) {
		if err := in.queue(piece); err != nil {
			return written, err
		}
		written += len(piece)
	}
	return written, nil
}

func (in *input) queue(piece []byte) error {
	in.mu.Lock()
	defer in.unlockAndWake()
	for in.err == nil && !in.closed && in.bytes+len(piece) > engine.InputWindowBytes {
		in.changed.Wait()
	}
	if in.err != nil {
		return in.err
	}
	if in.closed {
		return io.ErrClosedPipe
	}
	if in.lastSeq == in.sealed || len(in.frames[len(in.frames)-1].Data)+len(piece) > engine.MaxInputBytes {
		in.addFrame(engine.FrameInput)
		in.frames[len(in.frames)-1].Data = sessionwire.Buffer(len(piece))[:0]
	}
	last := &in.frames[len(in.frames)-1]
	last.Data = append(last.Data, piece...)
	in.bytes += len(piece)
	return nil
}

// Close queues the end of the process's stdin.
func (in *input) Close() error {
	in.mu.Lock()
	defer in.unlockAndWake()
	if !in.closed && in.err == nil {
		in.addFrame(engine.FrameCloseStdin)
	}
	in.closed = true
	return nil
}

func (in *input) addFrame(kind engine.FrameType) {
	in.lastSeq++
	in.frames = append(in.frames, engine.Frame{Type: kind, Seq: in.lastSeq})
}

func (in *input) resize(size engine.TerminalSize) error {
	if size.Cols == 0 || size.Rows == 0 {
		return engine.Errorf(engine.CodeInvalidRequest,
			"a terminal of %dx%d is too small: it needs a column and a row", size.Cols, size.Rows)
	}
	in.mu.Lock()
	defer in.unlockAndWake()
	in.size, in.sizeDue = &size, true
	return nil
}

// take returns the frame to send next, if there is one.
func (in *input) take() (engine.Frame, bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	switch {
	case in.sizeDue:
		in.sizeDue = false
		return engine.Frame{Type: engine.FrameResize, Cols: in.size.Cols, Rows: in.size.Rows}, true
	case in.sent < len(in.frames) && (in.sent < maxFramesInFlight || in.goodbye):
		frame := in.frames[in.sent]
		in.sent++
		in.sealed = max(in.sealed, frame.Seq)
		return frame, true
	case in.goodbye:
		return engine.Frame{Type: engine.FrameClose}, true
	default:
		return engine.Frame{}, false
	}
}

// accept forgets the frames up to seq.
func (in *input) accept(seq engine.Seq) {
	in.mu.Lock()
	defer in.unlockAndWake()
	for in.sent > 0 && in.frames[0].Seq <= seq {
		in.bytes -= len(in.frames[0].Data)
		sessionwire.Recycle(in.frames[0].Data)
		in.frames[0] = engine.Frame{}
		in.frames = in.frames[1:]
		in.sent--
	}
}

// fail drops what is queued, and makes every write return the first such error.
func (in *input) fail(err error) {
	in.mu.Lock()
	defer in.unlockAndWake()
	if in.err == nil {
		in.err = err
	}
	in.frames, in.bytes, in.sent = nil, 0, 0
}

// setConnected notes that a socket has come or gone. Each one starts over with the size and all unaccepted frames.
func (in *input) setConnected(online bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.online, in.sent, in.sizeDue = online, 0, in.size != nil
}

func (in *input) connected() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.online
}

// sayGoodbye refuses further writes, and queues a close frame after the earlier ones.
func (in *input) sayGoodbye() {
	in.mu.Lock()
	defer in.unlockAndWake()
	in.goodbye, in.closed = true, true
}

func (in *input) unlockAndWake() {
	in.mu.Unlock()
	in.changed.Broadcast()
	select {
	case in.ready <- struct{}{}:
	default:
	}
}
