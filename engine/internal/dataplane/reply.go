package dataplane

import (
	"context"
	"errors"
	"net/http"

	"example.com/space/engine"
	"example.com/space/engine/internal/httpserve"
)

// The names of these types become schema names in the OpenAPI document, which covers both listeners.

type dataPlaneError struct {
	Error dataPlaneFailure `json:"error"`
}

type dataPlaneFailure struct {
	Code      engine.Code     `json:"code"`
	Message   string          `json:"message"`
	Retryable bool            `json:"retryable"`
	Details   []engine.Detail `json:"details,omitempty" doc:"Holds the key \"reason\" if the error has one, such as no_such_file."`
}

// errorBody leaves out the details other than the reason, since those are internal to the engine.
func errorBody(failure *engine.Error) dataPlaneError {
	details := new(engine.Error).WithReason(engine.ReasonOf(failure)).Details
	return dataPlaneError{dataPlaneFailure{Code: failure.Code, Message: failure.Message, Retryable: failure.Retryable, Details: details}}
}

type dataPlaneOK struct {
	OK bool `json:"ok"`
}

func (s *Server) fail(w http.ResponseWriter, err error) {
	failure := s.explain(w.Header().Get(requestIDHeader), err)
	if failure.Retryable {
		w.Header().Set("Retry-After", "1")
	}
	if failure.Code == engine.CodeUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	httpserve.WriteJSON(w, failure.Code.HTTPStatus(), errorBody(failure))
}

// explain turns an error into what the client is told, and logs those that are the engine's own fault.
func (s *Server) explain(requestID string, err error) *engine.Error {
	failure := engine.AsError(err)
	switch {
	case failure.Code != engine.CodeInternal:
	case errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded):
		return engine.Errorf(engine.CodeServiceUnavailable, "the engine is stopping or busy (%v): try again", err)
	default:
		s.log.Error("data plane request failed", "request_id", requestID, "error", err)
	}
	return failure
}

func errorEvent(failure *engine.Error) engine.Event {
	return engine.Event{
		Type: engine.EventError, Code: failure.Code, Reason: string(engine.ReasonOf(failure)),
		Message: failure.Message, Retryable: &failure.Retryable,
	}
}

func closedEvent(reason string) engine.Event {
	return engine.Event{Type: engine.EventClosed, Reason: reason}
}
