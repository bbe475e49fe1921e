package dataplane

import (
	"errors"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/sessiontoken"
)

func (s *Server) streamEvents(w http.ResponseWriter, r *http.Request) error {
	grant, err := s.admit(r, processSession)
	if err == nil {
		s.ServeEvents(w, r, grant, nil)
	}
	return err
}

// ServeEvents answers with the event stream of a process that the caller has admitted the request to.
// With lead it answers 201 and sends that command first, and any failure is an event.
func (s *Server) ServeEvents(w http.ResponseWriter, r *http.Request, grant sessiontoken.Grant, lead *engine.Command) {
	var attached *attachment
	var err error
	if lead == nil {
		if attached, err = s.resume(r, grant); err != nil {
			s.fail(w, err)
			return
		}
	}
	requestID := w.Header().Get(requestIDHeader)
	stream := startEventStream(w, formOf(r), lead, s.keepAlive)
	defer stream.stop()
	if lead != nil {
		attached, err = s.attach(r.Context(), grant, 0, false)
	}
	var reason string
	if err == nil {
		defer attached.Close()
		reason, err = attached.relay(stream.send)
	}
	if errors.Is(err, errCutOff) {
		return
	}
	if err != nil {
		reason = engine.ReasonError
		_ = stream.send(errorEvent(s.explain(requestID, err)))
	}
	_ = stream.send(closedEvent(reason))
}

// resume attaches where the request asks to.
func (s *Server) resume(r *http.Request, grant sessiontoken.Grant) (*attachment, error) {
	follow, err := followOutputParam.boolean(r, true)
	if err != nil {
		return nil, err
	}
	var after uint64
	if text := r.Header.Get(lastEventParam.name); text != "" {
		if after, err = strconv.ParseUint(text, 10, 63); err != nil {
			return nil, engine.Errorf(engine.CodeInvalidRequest, "Last-Event-ID %.40q is not the id of an event: send a number", text)
		}
	}
	return s.attach(r.Context(), grant, engine.Seq(after), !follow)
}

// errCutOff says that the client can be told nothing more.
var errCutOff = errors.New("the client's connection is cut")

// relay sends the attached event and then the process's events, and returns the reason for closing.
func (a *attachment) relay(send func(engine.Event) error) (reason string, err error) {
	event := engine.Event{
		Type:            engine.EventAttached,
		SessionID:       engine.SessionID(a.request.Process),
		RouteGeneration: int64(a.route.Generation),
		CurrentNodeID:   a.route.WorkerID,
	}
	for {
		if err := send(event); err != nil {
			return "", err
		}
		if event.Type == engine.EventProcessExited {
			return engine.ReasonBackendClosed, nil
		}
		switch event, err = a.Next(); {
		case err == nil:
		case !errors.Is(err, io.EOF):
			return "", err
		case a.request.NoFollow:
			return engine.ReasonCaughtUp, nil
		default:
			return "", engine.Errorf(engine.CodeServiceUnavailable, "the worker ended the output before the process did: reconnect")
		}
	}
}

// eventStream writes events, and something between them to keep the connection alive.
type eventStream struct {
	form      eventForm
	mu        sync.Mutex
	w         http.ResponseWriter
	flusher   *http.ResponseController
	buffer    []byte
	keepAlive *time.Timer
	stopped   bool
}

func startEventStream(w http.ResponseWriter, form eventForm, lead *engine.Command, keepAlive time.Duration) *eventStream {
	w.Header().Set("Content-Type", form.mediaType)
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Accel-Buffering", "no")
	stream := &eventStream{form: form, w: w, flusher: http.NewResponseController(w)}
	if lead != nil {
		w.WriteHeader(http.StatusCreated)
		_ = stream.send(engine.Event{Type: engine.EventCommand, Command: lead}) // The next event finds a cut connection too.
	}
	stream.mu.Lock()
	defer stream.mu.Unlock()
	stream.keepAlive = time.AfterFunc(keepAlive, func() {
		stream.mu.Lock()
		defer stream.mu.Unlock()
		if !stream.stopped && stream.write(form.keepAlive) == nil {
			stream.keepAlive.Reset(keepAlive)
		}
	})
	return stream
}

func (e *eventStream) send(event engine.Event) (err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.buffer, err = e.form.append(e.buffer[:0], event); err != nil {
		return err
	}
	return e.write(e.buffer)
}

func (e *eventStream) write(text []byte) error {
	if _, err := e.w.Write(text); err != nil || e.flusher.Flush() != nil {
		return errCutOff
	}
	return nil
}

// stop makes sure that nothing is written after the handler returns.
func (e *eventStream) stop() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.stopped = true
	e.keepAlive.Stop()
}
