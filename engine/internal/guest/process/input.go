package process

import (
	"io"
	"os"
	"sync"

	"example.com/space/engine"
	"example.com/space/engine/internal/guest/pages"
	"example.com/space/engine/internal/guestapi"
)

const inputQueueBytes = 1 << 20

// inputSink is a pipe or a terminal. After endInput a pipe fails every write, and a terminal takes more.
type inputSink interface {
	io.Writer
	endInput() error
	// release ends a write that waits, for good.
	release()
}

// inputQueue keeps input in order between its writers and a process that reads at its own pace.
type inputQueue struct {
	sink inputSink

	mu      sync.Mutex
	changed *sync.Cond
	pieces  []pages.Payload // an empty one is the end of input
	cost    int
	lastSeq map[string]engine.Seq
	ended   bool // an end has been queued
	dead    bool
}

func startInputQueue(sink inputSink) *inputQueue {
	q := &inputQueue{sink: sink, lastSeq: map[string]engine.Seq{}}
	q.changed = sync.NewCond(&q.mu)
	go q.deliver()
	return q
}

// write reports whether it has kept data.
func (q *inputQueue) write(writer string, seq engine.Seq, data pages.Payload) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.cost >= inputQueueBytes && !q.dead {
		q.changed.Wait()
	}
	if writer != "" {
		if last, known := q.lastSeq[writer]; known && seq <= last {
			return false
		}
		q.lastSeq[writer] = seq
	}
	return data.Len() > 0 && q.push(data)
}

func (q *inputQueue) end() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.ended = true
	q.push(pages.Payload{})
}

func (q *inputQueue) closed() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	_, isPipe := q.sink.(inputPipe)
	return q.dead || q.ended && isPipe
}

func (q *inputQueue) push(piece pages.Payload) bool {
	if !q.dead {
		q.pieces = append(q.pieces, piece)
		q.cost += guestapi.ChunkCost(piece.Len())
		q.changed.Broadcast()
	}
	return !q.dead
}

func (q *inputQueue) pop() (piece pages.Payload, alive bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.pieces) == 0 && !q.dead {
		q.changed.Wait()
	}
	if q.dead {
		return pages.Payload{}, false
	}
	piece = q.shift()
	// Each write wakes the process, which is expensive in an emulated guest. So the pieces that wait go in one.
	for len(q.pieces) > 0 && q.pieces[0].Len() > 0 {
		next := q.pieces[0]
		before := next.Len()
		piece.Absorb(next)
		if q.cost -= before - next.Len(); next.Len() > 0 {
			break
		}
		q.shift().Body.Close()
	}
	q.changed.Broadcast()
	return piece, true
}

func (q *inputQueue) shift() (piece pages.Payload) {
	piece, q.pieces[0], q.pieces = q.pieces[0], pages.Payload{}, q.pieces[1:]
	q.cost -= guestapi.ChunkCost(piece.Len())
	return piece
}

func (q *inputQueue) deliver() {
	defer q.abandon()
	for {
		piece, alive := q.pop()
		var err error
		switch {
		case !alive:
			return
		case piece.Len() == 0:
			err = q.sink.endInput()
		default:
			err = piece.MoveTo(q.sink)
		}
		if err != nil {
			return
		}
	}
}

// abandon drops what is queued and whatever comes later.
func (q *inputQueue) abandon() {
	q.mu.Lock()
	for _, piece := range q.pieces {
		piece.Body.Close()
	}
	q.dead, q.pieces = true, nil
	q.changed.Broadcast()
	q.mu.Unlock()
	q.sink.release()
}

type inputPipe struct{ *os.File }

func (p inputPipe) endInput() error { return p.Close() }

func (p inputPipe) release() { _ = p.Close() }
