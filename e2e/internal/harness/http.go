package harness

import (
	"bufio"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"
)

// Caller makes raw requests to one listener. It shares no code with the SDK.
type Caller struct {
	t      testing.TB
	url    string
	header http.Header
}

// HTTP returns callers for the management API, with its token, and for the data plane, with none.
func (e *Engine) HTTP(t testing.TB) (api, dataPlane Caller) {
	t.Helper()
	config := e.Config(t)
	return Caller{t, config.APIURL, http.Header{}}.As(config.Token), Caller{t, config.DataPlaneURL, http.Header{}}
}

// With returns a caller that also sends a header, or for an empty value leaves it out.
func (c Caller) With(name, value string) Caller {
	c.header = c.header.Clone()
	if c.header.Set(name, value); value == "" {
		c.header.Del(name)
	}
	return c
}

// As returns a caller with another bearer token.
func (c Caller) As(token string) Caller { return c.With("Authorization", "Bearer "+token) }

// Token is the caller's bearer token.
func (c Caller) Token() string { return strings.TrimPrefix(c.header.Get("Authorization"), "Bearer ") }

// Reply is a whole response.
type Reply struct {
	Header http.Header
	Body   string
}

// Do sends a request such as "GET /v1/pools", and ends the test unless the reply has that status.
// A body is JSON unless the caller says otherwise.
func (c Caller) Do(request, body string, status int) Reply {
	c.t.Helper()
	header, stream := c.open(request, body, status)
	defer stream.Close()
	data, err := io.ReadAll(stream)
	Check(c.t, err)
	return Reply{Header: header, Body: string(data)}
}

func (c Caller) open(request, body string, status int) (http.Header, io.ReadCloser) {
	c.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	req, err := http.NewRequestWithContext(patientContext(c.t), method, c.url+path, strings.NewReader(body))
	Check(c.t, err)
	if req.Header = c.header.Clone(); body != "" && req.Header.Get("Content-Type") == "" {
		req.Header.Set("Content-Type", "application/json")
	}
	response, err := http.DefaultClient.Do(req)
	Check(c.t, err)
	if response.StatusCode != status {
		defer response.Body.Close()
		data, _ := io.ReadAll(io.LimitReader(response.Body, 2000))
		c.t.Fatalf("%s with %.100q: status %d, want %d: %s", request, body, response.StatusCode, status, data)
	}
	return response.Header, response.Body
}

// Event is one server-sent event.
type Event struct{ Name, ID, Data string }

// Stream is an open stream of events.
type Stream struct {
	io.Closer
	t     testing.TB
	lines *bufio.Scanner
}

// Stream is Do for a reply that is a stream of events.
func (c Caller) Stream(request, body string, status int) Stream {
	c.t.Helper()
	header, stream := c.With("Accept", "text/event-stream").open(request, body, status)
	c.t.Cleanup(func() { stream.Close() })
	Contains(c.t, header.Get("Content-Type"), "text/event-stream")
	lines := bufio.NewScanner(stream)
	lines.Buffer(nil, 4<<20)
	return Stream{Closer: stream, t: c.t, lines: lines}
}

// Until returns the events up to and including the first with that name. For "" it reads to the end.
func (s Stream) Until(name string) (events []Event) {
	s.t.Helper()
	var event Event
	for s.lines.Scan() {
		switch field, value, _ := strings.Cut(s.lines.Text(), ": "); {
		case field == "event":
			event.Name = value
		case field == "id":
			event.ID = value
		case field == "data":
			event.Data = value
		case s.lines.Text() == "" && event.Data != "":
			if events = append(events, event); event.Name == name {
				return events
			}
			event = Event{}
		}
	}
	Check(s.t, s.lines.Err())
	if name != "" {
		s.t.Fatalf("the stream ended with no %s: %v", name, events)
	}
	return events
}

// Socket is a WebSocket with text frames.
type Socket struct {
	t    testing.TB
	conn *websocket.Conn
}

// Dial opens a WebSocket.
func (c Caller) Dial(path string) Socket {
	c.t.Helper()
	conn, _, err := websocket.Dial(patientContext(c.t), c.url+path, nil) //nolint:bodyclose // the connection owns it
	Check(c.t, err)
	conn.SetReadLimit(4 << 20)
	c.t.Cleanup(func() { _ = conn.CloseNow() })
	return Socket{c.t, conn}
}

// Send sends frames.
func (s Socket) Send(frames ...string) {
	s.t.Helper()
	for _, frame := range frames {
		Check(s.t, s.conn.Write(patientContext(s.t), websocket.MessageText, []byte(frame)))
	}
}

// Until returns the frames up to and including the first of that type.
func (s Socket) Until(name string) (events []Event) {
	s.t.Helper()
	for ctx := patientContext(s.t); len(events) == 0 || events[len(events)-1].Name != name; {
		_, data, err := s.conn.Read(ctx)
		if err != nil {
			s.t.Fatalf("no %s after %v: %v", name, events, err)
		}
		events = append(events, Event{Name: Decode[struct{ Type string }](s.t, string(data)).Type, Data: string(data)})
	}
	return events
}
