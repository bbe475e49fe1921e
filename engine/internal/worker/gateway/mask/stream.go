package mask

import (
	"io"
	"slices"
	"sync"
	"time"
)

// Pacing says whether the client of a stream may be waiting for the bytes that have come so far.
type Pacing uint8

const (
	// Complete is for a body or a message whose end is marked. What could be part of a secret waits for the bytes after it.
	Complete Pacing = iota
	// Events is for server-sent events. When the stream pauses, only what starts like a secret goes on waiting.
	Events
	// Interactive is for other streams of unknown length. It is like Events, but up to three bytes that start like a
	// secret are passed on after a long pause, since the server may be waiting for the client's answer to them.
	Interactive
)

const (
	shortPause = 25 * time.Millisecond
	longPause  = 5 * time.Second
)

// stream masks what is written to it. It holds back the end that could turn out to be the start of a secret.
type stream struct {
	searcher
	to     io.Writer
	pacing Pacing
	report Report

	mu sync.Mutex
	// window has the bytes as received, and masked has the same bytes as they go out. Those before sent have been
	// written.
	window, masked []byte
	sent           int
	timer          *time.Timer // runs while bytes are held back, unless the pacing is Complete
	inLongPause    bool        // the timer is the long one, which any write ends
	err            error
}

func (s *Set) newStream(to io.Writer, pacing Pacing, report Report) *stream {
	return &stream{searcher: searcher{Set: s}, to: to, pacing: pacing, report: report}
}

func (s *stream) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.inLongPause {
		s.inLongPause = false
		s.stopTimer()
	}
	done := min(s.sent, s.runStart())
	s.window, s.masked = append(slices.Delete(s.window, 0, done), data...), append(slices.Delete(s.masked, 0, done), data...)
	s.sent -= done
	for _, m := range s.search(s.window) {
		if m.end > len(s.window)-len(data) {
			s.report(m.secret)
		}
		m.blank(s.masked)
	}
	s.release(s.runStart())
	if s.pacing != Complete && s.timer == nil && s.sent < len(s.window) {
		s.after(shortPause, s.onShortPause)
	}
	return len(data), s.err
}

func (s *stream) runStart() int {
	from := max(0, len(s.window)-s.reach)
	return from + s.tails.runStart(s.window[from:])
}

// held is the number of bytes that have been written, and not yet passed on.
func (s *stream) held() int { return len(s.window) - s.sent }

func (s *stream) release(end int) {
	if end > s.sent && s.err == nil {
		s.stopTimer()
		_, s.err = s.to.Write(s.masked[s.sent:end])
		s.sent = end
	}
}

func (s *stream) after(pause time.Duration, act func()) {
	var timer *time.Timer
	timer = time.AfterFunc(pause, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.timer == timer {
			s.timer = nil
			act()
		}
	})
	s.timer = timer
}

func (s *stream) stopTimer() {
	if s.timer != nil {
		s.timer.Stop()
		s.timer = nil
	}
}

func (s *stream) onShortPause() {
	run := s.runStart()
	start, whole := s.tails.openingIn(s.window[run:])
	s.release(run + start)
	if s.pacing == Interactive && !whole && s.held() > 0 {
		s.inLongPause = true
		s.after(longPause, func() { s.release(len(s.window)) })
	}
}

// flush passes on all that is held back. Bytes that are written later are still searched together with it.
func (s *stream) flush() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.release(len(s.window))
	return s.err
}

// abandon drops what is held back.
func (s *stream) abandon() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopTimer()
}
