package api

import (
	"bufio"
	"io"
	"net/http"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/httpserve"
)

// stallLimit is how long a reader may take nothing before it is cut off.
const stallLimit = time.Minute

func (s *Server) eventRoutes() {
	route(s, get("listStats", "/v1/stats", "Sample the CPU and memory of the sandboxes that have a VM"), plain(s.Events.Stats))
	stream(s, streamed(get("streamEvents", "/v1/events", "Follow the organization's changes"), httpserve.EventStreamType,
		schemaOf[engine.Change](s.schemas()),
		`Events named by their type. One named error, whose data is {"error": ...}, says why the stream ends.`),
		s.streamEvents)
}

type streamEventsInput struct {
	Initial bool   `query:"initial" doc:"Sends the present state of everything ahead of the event synced."`
	Stats   string `query:"stats" doc:"The interval between samples, from 1s to 1h. Without it there are none."`
}

func (in streamEventsInput) interval() (time.Duration, error) {
	if in.Stats == "" {
		return 0, nil
	}
	parsed, err := engine.ParseDuration(in.Stats)
	if interval := time.Duration(parsed); err == nil && interval >= engine.MinStatsInterval && interval <= engine.MaxStatsInterval {
		return interval, nil
	}
	return 0, invalid("stats=%.40q is not an interval from 1s to 1h: try stats=2s", in.Stats)
}

func (s *Server) streamEvents(c *call, in *streamEventsInput) error {
	interval, err := in.interval()
	if err != nil {
		return err
	}
	out := &changeWriter{response: c.w}
	if err = s.Events.Follow(c, c.Caller, in.Initial, interval, out); out.Writer == nil {
		return err
	}
	if err != nil && c.Err() == nil {
		// The stream ends whether or not this reaches the reader.
		_ = writeEvent(out, "error", "", map[string]*engine.Error{"error": s.refuse(c, err).body})
		_ = out.Flush()
	}
	return nil
}

// changeWriter implements service.ChangeWriter with server-sent events. Flush reports the errors of earlier writes.
type changeWriter struct {
	*bufio.Writer
	response http.ResponseWriter
}

func (w *changeWriter) Start() {
	w.Writer = bufio.NewWriterSize(deadlineWriter{startStream(w.response, httpserve.EventStreamType),
		http.NewResponseController(w.response)}, 32<<10)
}

func (w *changeWriter) Send(change engine.Change) {
	change.Time = time.Now().UTC()
	_ = writeEvent(w, string(change.Type), "", change)
}

func (w *changeWriter) KeepAlive() { _, _ = w.WriteString(httpserve.KeepAliveComment) }

// deadlineWriter fails a write that takes longer than stallLimit.
type deadlineWriter struct {
	out     io.Writer
	control *http.ResponseController
}

func (w deadlineWriter) Write(data []byte) (int, error) {
	_ = w.control.SetWriteDeadline(time.Now().Add(stallLimit)) // Without deadlines, a reader can only hold up itself.
	defer w.control.SetWriteDeadline(time.Time{})              //nolint:errcheck // As above.
	return w.out.Write(data)
}
