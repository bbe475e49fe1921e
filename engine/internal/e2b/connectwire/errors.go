package connectwire

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"connectrpc.com/connect"

	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/edge"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/workerapi"
)

// Code is what the SDKs choose their exceptions by.
type Code = connect.Code

// The codes that handlers give.
const (
	InvalidArgument    = connect.CodeInvalidArgument
	DeadlineExceeded   = connect.CodeDeadlineExceeded
	NotFound           = connect.CodeNotFound
	AlreadyExists      = connect.CodeAlreadyExists
	PermissionDenied   = connect.CodePermissionDenied
	ResourceExhausted  = connect.CodeResourceExhausted
	FailedPrecondition = connect.CodeFailedPrecondition
	Internal           = connect.CodeInternal
	Unavailable        = connect.CodeUnavailable
	DataLoss           = connect.CodeDataLoss
	Unauthenticated    = connect.CodeUnauthenticated
)

// Errorf is an error that reaches the client as it is. Any other gets the code of its HTTP status.
func Errorf(code Code, format string, args ...any) error {
	return connect.NewError(code, fmt.Errorf(format, args...))
}

var codeOfStatus = map[int]Code{
	http.StatusBadRequest:            InvalidArgument,
	http.StatusUnauthorized:          Unauthenticated,
	http.StatusForbidden:             PermissionDenied,
	http.StatusNotFound:              NotFound,
	http.StatusConflict:              AlreadyExists,
	http.StatusPreconditionFailed:    FailedPrecondition,
	http.StatusRequestEntityTooLarge: ResourceExhausted,
	http.StatusTooManyRequests:       ResourceExhausted,
	http.StatusInsufficientStorage:   ResourceExhausted,
	http.StatusBadGateway:            Unavailable,
	http.StatusServiceUnavailable:    Unavailable,
}

// explain blames the sandbox if it has gone meanwhile: its worker's "not found" would read as a missing file or process.
func (c *Call) explain(e *edge.Edge, err error) error {
	if _, final := errors.AsType[*connect.Error](err); final || err == nil {
		return err
	}
	if c.Err() != nil {
		return translate(c, e, context.Cause(c))
	}
	sandbox, lookup := e.Guests.Latest(c, c.Sandbox.ID)
	if workerapi.ErrAsleep.In(err) || engine.CodeOf(lookup) == engine.CodeNotFound || (lookup == nil && away(sandbox)) {
		err = goneMeanwhile(c.Sandbox.ID)
	}
	return translate(c, e, err)
}

// goneMeanwhile has the words that the SDKs' users look for.
func goneMeanwhile(id engine.SandboxID) error {
	gone := edge.Gone(edge.Shorten(id))
	gone.Message += ": the sandbox was killed or reached its end of life, or was paused, during the call"
	return gone
}

func away(sandbox store.Sandbox) bool {
	switch sandbox.State {
	case engine.StatePausing, engine.StatePaused, engine.StateSuspending, engine.StateSuspended, engine.StateDeleting, engine.StateDeleted:
		return true
	default:
		return false
	}
}

func translate(ctx context.Context, e *edge.Edge, err error) error {
	status := engine.CodeOf(err).HTTPStatus()
	if failure, ok := edge.AsError(err); ok {
		status = failure.Status
		if failure.Sandbox != "" { // The SDKs' users look for E2B's own words.
			err = failure
		}
	}
	if code, known := codeOfStatus[status]; known {
		return connect.NewError(code, err)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	e.Log.Error("an E2B procedure failed", "error", err)
	return connect.NewError(Internal, err)
}
