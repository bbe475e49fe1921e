package process

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/guest/pages"
	"example.com/space/engine/internal/guestapi"
)

// frameBuffer holds the largest chunk and its header, so that output is sent from where it was read.
type frameBuffer [guestapi.NumberedHeaderBytes + guestapi.MaxChunkBytes]byte

var frameBuffers = sync.Pool{New: func() any { return new(frameBuffer) }}

// outputLog is the output that no worker has acknowledged, as encoded frames.
type outputLog struct {
	mu       sync.Mutex
	readable *sync.Cond // for the attachment
	writable *sync.Cond // for the pumps
	first    engine.Seq
	frames   []pages.Payload
	cost     int
	current  *Attachment
	written  int64 // bytes, since the start

	exit *engine.Exit
	// exitAt is the number of the first chunk after the exit. Such chunks come from processes that outlive the command.
	exitAt engine.Seq
	// closed is set once no more chunks are added.
	closed bool
	// dropped counts the bytes after the exit that found the window full and no worker attached.
	dropped int
	// shared is set once a replaced attachment may still be sending frames, whose buffers then cannot be reused.
	shared bool
}

func newOutputLog() *outputLog {
	log := &outputLog{first: 1}
	log.readable, log.writable = sync.NewCond(&log.mu), sync.NewCond(&log.mu)
	return log
}

func frameCost(frame pages.Payload) int {
	return guestapi.ChunkCost(frame.Len() - guestapi.NumberedHeaderBytes)
}

func (l *outputLog) next() engine.Seq { return l.first + engine.Seq(len(l.frames)) }

// add takes over a buffer that holds size bytes of data, and then waits until the window is no longer full.
func (l *outputLog) add(kind guestapi.FrameType, buffer *frameBuffer, size int) {
	frame := buffer[:guestapi.NumberedHeaderBytes+size]
	if size < guestapi.MaxChunkBytes/2 {
		frame = slices.Clone(frame)
		frameBuffers.Put(buffer)
	}
	l.addFrame(kind, pages.Payload{Head: frame})
}

// addFrame adds a frame whose first bytes are reserved for its header, and waits as add does.
func (l *outputLog) addFrame(kind guestapi.FrameType, frame pages.Payload) {
	l.mu.Lock()
	defer l.mu.Unlock()
	size := frame.Len() - guestapi.NumberedHeaderBytes
	if l.closed || l.full() && !l.holdsUpWriters() {
		frame.Body.Close()
		l.dropped += size
		return
	}
	l.reportDropped()
	l.append(kind, frame)
	l.written += int64(size)
	for l.full() && l.holdsUpWriters() {
		l.writable.Wait()
	}
}

func (l *outputLog) full() bool { return l.cost >= guestapi.OutputWindow }

// holdsUpWriters is false for a daemon's output while no worker is attached, because none may ever come for it.
func (l *outputLog) holdsUpWriters() bool { return !l.closed && (l.exit == nil || l.current != nil) }

func (l *outputLog) append(kind guestapi.FrameType, frame pages.Payload) {
	guestapi.PutNumberedHeader(frame.Head, kind, l.next())
	guestapi.PutLength(frame.Head, frame.Len())
	l.frames = append(l.frames, frame)
	l.cost += frameCost(frame)
	l.readable.Broadcast()
}

func (l *outputLog) reportDropped() {
	if l.dropped > 0 {
		const notice = "\nspace: %d bytes of background output were dropped while the engine was away\n"
		l.append(guestapi.FrameStderr, pages.Payload{Head: fmt.Appendf(make([]byte, guestapi.NumberedHeaderBytes), notice, l.dropped)})
		l.dropped = 0
	}
}

// progress returns how many bytes were written, and whether the writers are waiting for the reader.
func (l *outputLog) progress() (written int64, waiting bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.written, l.full()
}

// finish puts the exit after the chunks so far. If the output is still open, close must follow.
func (l *outputLog) finish(exit engine.Exit, open bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.exit, l.exitAt, l.closed = &exit, l.next(), !open
	l.readable.Broadcast()
	l.writable.Broadcast()
}

func (l *outputLog) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closed {
		l.reportDropped()
	}
	l.closed = true
	l.readable.Broadcast()
}

func (l *outputLog) complete() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.exit != nil
}

func (l *outputLog) drop(through engine.Seq) {
	for ; l.first <= through; l.first++ {
		frame := l.frames[0]
		l.frames[0], l.frames = pages.Payload{}, l.frames[1:]
		l.cost -= frameCost(frame)
		frame.Body.Close()
		if head := frame.Head; cap(head) == len(frameBuffer{}) && !l.shared {
			frameBuffers.Put((*frameBuffer)(head[:cap(head)]))
		}
	}
	l.writable.Broadcast()
}

// discard frees a complete log that will be read no more. Later output is thrown away.
func (l *outputLog) discard() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	l.writable.Broadcast()
	for _, frame := range l.frames {
		frame.Body.Close()
	}
}

// Attachment is the one reader of a process's output.
type Attachment struct {
	// First is the number of the first chunk that it gives.
	First engine.Seq

	log      *outputLog
	next     engine.Seq
	tookExit bool
	evict    func()
}

// Attach acknowledges the chunks up to after and replaces the earlier attachment. The next Attach calls evict.
func (p *Process) Attach(after engine.Seq, evict func()) (*Attachment, error) {
	l := p.output
	l.mu.Lock()
	defer l.mu.Unlock()
	if after >= l.next() {
		return nil, engine.Errorf(engine.CodeInvalidRequest, "cannot resume behind chunk %d: the process has written %d", after, l.next()-1)
	}
	if l.current != nil {
		l.shared = true
		go l.current.evict()
	}
	l.drop(after)
	l.current = &Attachment{First: l.first, log: l, next: l.first, evict: evict}
	l.readable.Broadcast()
	return l.current, nil
}

func (a *Attachment) idle() bool {
	return a.log.current == a && a.next == a.log.next() && !a.log.closed && (a.log.exit == nil || a.tookExit)
}

// Linger waits for output or the exit, but no longer than limit.
func (a *Attachment) Linger(limit time.Duration) {
	l, expired := a.log, false
	defer time.AfterFunc(limit, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		expired = true
		l.readable.Broadcast()
	}).Stop()
	l.mu.Lock()
	defer l.mu.Unlock()
	for a.idle() && !expired {
		l.readable.Wait()
	}
}

// Take returns the frames that are new, and says whether more may follow. The last is the exit, if it is still attached.
// A process whose output stays open has a first exit too, in front of the later chunks.
func (a *Attachment) Take(wait bool) (frames []pages.Payload, more bool) {
	l := a.log
	l.mu.Lock()
	defer l.mu.Unlock()
	for wait && a.idle() {
		l.readable.Wait()
	}
	if l.current != a {
		return nil, false
	}
	frames = slices.Clone(l.frames[a.next-l.first:])
	if l.exit != nil && !a.tookExit && (!l.closed || l.exitAt < l.next()) {
		frames = slices.Insert(frames, int(max(l.exitAt, a.next)-a.next), l.exitFrame(true))
	}
	a.next, a.tookExit = l.next(), l.exit != nil
	if l.closed {
		return append(frames, l.exitFrame(false)), false
	}
	return frames, true
}

func (l *outputLog) exitFrame(open bool) pages.Payload {
	return pages.Payload{Head: guestapi.EncodeJSON(guestapi.FrameExit, guestapi.Exited{Exit: *l.exit, OutputOpen: open})}
}

// Ack drops the chunks up to seq, as far as they were taken.
func (a *Attachment) Ack(seq engine.Seq) {
	a.log.mu.Lock()
	defer a.log.mu.Unlock()
	if a.log.current == a {
		a.log.drop(min(seq, a.next-1))
	}
}

// Close detaches, and ends a Take that waits.
func (a *Attachment) Close() {
	a.log.mu.Lock()
	defer a.log.mu.Unlock()
	if a.log.current == a {
		a.log.current = nil
		a.log.readable.Broadcast()
		a.log.writable.Broadcast()
	}
}
