package process

import (
	"slices"
	"sync"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/guest/pages"
	"example.com/space/engine/internal/guestapi"
)

// frameBuffer has room for the largest chunk and its header, so that output is sent from where it was read.
type frameBuffer [guestapi.NumberedHeaderBytes + guestapi.MaxChunkBytes]byte

var frameBuffers = sync.Pool{New: func() any { return new(frameBuffer) }}

// outputLog is the output that no worker has acknowledged, as encoded frames.
type outputLog struct {
	mu      sync.Mutex
	news    *sync.Cond // for the attachment
	room    *sync.Cond // for the pumps
	first   engine.Seq
	frames  []pages.Parcel
	cost    int
	lifted  bool
	exit    *engine.Exit
	current *Attachment
	// shared is set once a replaced attachment may still be sending frames, whose buffers then cannot be reused.
	shared bool
}

func newOutputLog() *outputLog {
	log := &outputLog{first: 1}
	log.news, log.room = sync.NewCond(&log.mu), sync.NewCond(&log.mu)
	return log
}

func frameCost(frame pages.Parcel) int {
	return guestapi.ChunkCost(frame.Len() - guestapi.NumberedHeaderBytes)
}

func (l *outputLog) next() engine.Seq { return l.first + engine.Seq(len(l.frames)) }

// add takes over a buffer that holds size bytes of data, and then waits until the window has room.
func (l *outputLog) add(kind guestapi.FrameType, buffer *frameBuffer, size int) {
	frame := buffer[:guestapi.NumberedHeaderBytes+size]
	if size < guestapi.MaxChunkBytes/2 {
		frame = slices.Clone(frame)
		frameBuffers.Put(buffer)
	}
	l.addFrame(kind, pages.Parcel{Head: frame})
}

// addFrame is add for a frame that begins with room for its header.
func (l *outputLog) addFrame(kind guestapi.FrameType, frame pages.Parcel) {
	l.mu.Lock()
	defer l.mu.Unlock()
	guestapi.PutNumberedHeader(frame.Head, kind, l.next())
	guestapi.PutLength(frame.Head, frame.Len())
	l.frames = append(l.frames, frame)
	l.cost += frameCost(frame)
	l.news.Broadcast()
	for l.cost >= guestapi.OutputWindow && !l.lifted {
		l.room.Wait()
	}
}

// lift ends the window's hold, for the last of an ended process's output.
func (l *outputLog) lift() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lifted = true
	l.room.Broadcast()
}

func (l *outputLog) finish(exit engine.Exit) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.exit = &exit
	l.news.Broadcast()
}

func (l *outputLog) complete() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.exit != nil
}

func (l *outputLog) drop(through engine.Seq) {
	for ; l.first <= through; l.first++ {
		frame := l.frames[0]
		l.frames[0], l.frames = pages.Parcel{}, l.frames[1:]
		l.cost -= frameCost(frame)
		frame.Body.Close()
		if head := frame.Head; cap(head) == len(frameBuffer{}) && !l.shared {
			frameBuffers.Put((*frameBuffer)(head[:cap(head)]))
		}
	}
	l.room.Broadcast()
}

// discard closes the pipes of a complete log that will be read no more.
func (l *outputLog) discard() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, frame := range l.frames {
		frame.Body.Close()
	}
}

// Attachment is the one reader of a process's output.
type Attachment struct {
	// First is the number of the first chunk that it gives.
	First engine.Seq

	log   *outputLog
	next  engine.Seq
	evict func()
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
	l.news.Broadcast()
	return l.current, nil
}

func (a *Attachment) idle() bool {
	return a.log.current == a && a.next == a.log.next() && a.log.exit == nil
}

// Linger waits for output or the exit, but no longer than limit.
func (a *Attachment) Linger(limit time.Duration) {
	l, expired := a.log, false
	defer time.AfterFunc(limit, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		expired = true
		l.news.Broadcast()
	}).Stop()
	l.mu.Lock()
	defer l.mu.Unlock()
	for a.idle() && !expired {
		l.news.Wait()
	}
}

// Take returns the frames that are new, and says whether more may follow. The last is the exit, if it is still attached.
func (a *Attachment) Take(wait bool) (frames []pages.Parcel, more bool) {
	l := a.log
	l.mu.Lock()
	defer l.mu.Unlock()
	for wait && a.idle() {
		l.news.Wait()
	}
	if l.current != a {
		return nil, false
	}
	frames = slices.Clone(l.frames[a.next-l.first:])
	a.next = l.next()
	if l.exit != nil {
		return append(frames, pages.Parcel{Head: guestapi.EncodeJSON(guestapi.FrameExit, l.exit)}), false
	}
	return frames, true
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
		a.log.news.Broadcast()
	}
}
