// Package httpserve has what the engine's listeners share: streamed responses, server-sent events and bearer tokens.
package httpserve

import (
	"encoding/json"
	"net/http"
	"sync"
	"time"
)

// EventStreamType is the media type of server-sent events.
const EventStreamType = "text/event-stream"

// KeepAliveComment keeps a stream of server-sent events open. Clients ignore it.
const KeepAliveComment = ": keep-alive\n\n"

// AppendEvent appends one server-sent event. The id may be empty, and data must be a single line.
func AppendEvent(buffer []byte, name, id string, data []byte) []byte {
	return append(append(AppendEventStart(buffer, name, id), data...), EventEnd...)
}

// AppendEventStart is the part of AppendEvent before the data, for a caller that appends the data and EventEnd itself.
func AppendEventStart(buffer []byte, name, id string) []byte {
	buffer = append(append(buffer, "event: "...), name...)
	if id != "" {
		buffer = append(append(buffer, "\nid: "...), id...)
	}
	return append(buffer, "\ndata: "...)
}

// EventEnd follows an event's data.
const EventEnd = "\n\n"

// Stream is a response whose every write is sent at once. It is safe for concurrent use.
type Stream struct {
	mu      sync.Mutex
	w       http.ResponseWriter
	control *http.ResponseController
}

// NewStream sets a stream's headers. They are sent with the first Write, which may be empty.
func NewStream(w http.ResponseWriter, contentType string) *Stream {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Accel-Buffering", "no") // Otherwise nginx holds events back until its buffer is full.
	return &Stream{w: w, control: http.NewResponseController(w)}
}

func (s *Stream) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.write(data)
}

func (s *Stream) write(data []byte) (int, error) {
	n, err := s.w.Write(data)
	if err != nil {
		return n, err
	}
	return n, s.control.Flush()
}

// KeepAlive writes filler at each interval. Nothing is written once stop has returned, so call that before the handler does.
func (s *Stream) KeepAlive(interval time.Duration, filler []byte) (stop func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var timer *time.Timer
	stopped := false
	timer = time.AfterFunc(interval, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if stopped {
			return
		}
		if _, err := s.write(filler); err == nil {
			timer.Reset(interval)
		}
	})
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		stopped = true
		timer.Stop()
	}
}

// WriteJSON sends a whole response whose body is JSON.
func WriteJSON[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // It fails only when the client has left.
}
