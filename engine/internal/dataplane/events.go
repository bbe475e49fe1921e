package dataplane

import (
	"errors"
	"io"
	"net/http"
	"strconv"

	"example.com/space/engine"
	"example.com/space/engine/internal/fleet"
	"example.com/space/engine/internal/httpserve"
	"example.com/space/engine/internal/sessiontoken"
)

func (s *Server) streamEvents(w http.ResponseWriter, r *http.Request) error {
	grant, err := s.admit(r, processSession)
	if err != nil {
		return err
	}
	attached, err := s.resume(r, grant)
	if err == nil {
		s.serveStream(w, r, nil, func() (*attachment, error) { return attached, nil })
	}
	return err
}

// ServeCommand answers the request that created a command with status 201, the command itself, and then its events.
// The caller has authorized the request. A zero route is looked up. Any failure is reported as an event.
func (s *Server) ServeCommand(w http.ResponseWriter, r *http.Request, grant sessiontoken.Grant, lead *engine.Command, route fleet.Route) {
	s.serveStream(w, r, lead, func() (*attachment, error) { return s.attach(r.Context(), route, grant, 0, false) })
}

// serveStream sends lead, if there is one, and then the events of the process that attach returns.
func (s *Server) serveStream(w http.ResponseWriter, r *http.Request, lead *engine.Command, attach func() (*attachment, error)) {
	requestID := w.Header().Get(requestIDHeader)
	form := formOf(r)
	stream := &eventStream{form: form, Stream: httpserve.NewStream(w, form.mediaType)}
	if lead != nil {
		w.WriteHeader(http.StatusCreated)
		// If the connection is cut, the next event fails too.
		_ = stream.send(engine.Event{Type: engine.EventCommand, Command: lead})
	}
	defer stream.KeepAlive(s.keepAlive, form.keepAlive)()
	attached, err := attach()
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

// resume attaches at the position that the request names.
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
	return s.attach(r.Context(), fleet.Route{}, grant, engine.Seq(after), !follow)
}

// errCutOff means that nothing more can be sent to the client.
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

// eventStream writes a session's events to a response. Only one goroutine may send.
type eventStream struct {
	*httpserve.Stream
	form   eventForm
	buffer []byte
}

func (e *eventStream) send(event engine.Event) (err error) {
	if e.buffer, err = e.form.append(e.buffer[:0], event); err != nil {
		return err
	}
	if _, err := e.Write(e.buffer); err != nil {
		return errCutOff
	}
	return nil
}
