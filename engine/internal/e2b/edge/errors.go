package edge

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"example.com/space/engine"
	"example.com/space/engine/internal/httpserve"
	"example.com/space/engine/internal/service"
)

// Error is a failure in E2B's form. The SDKs read the status from the body.
type Error struct {
	Status  int         `json:"code"`
	Message string      `json:"message"`
	Sandbox ShortID     `json:"sandboxId,omitempty"`
	Port    engine.Port `json:"port,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// Errorf is for a status that no native code gives.
func Errorf(status int, format string, args ...any) *Error {
	return &Error{Status: status, Message: fmt.Sprintf(format, args...)}
}

// Unsupported refuses a feature of E2B by name.
func Unsupported(format string, args ...any) error {
	return engine.Errorf(engine.CodeInvalidRequest, "space does not support %s: see docs/e2b.md", fmt.Sprintf(format, args...))
}

// Gone is what the SDKs take for a sandbox that is killed or paused.
func Gone(id ShortID) *Error {
	return &Error{Status: http.StatusBadGateway, Message: "The sandbox was not found", Sandbox: id}
}

// AsError finds an Error in err's chain, or the service's error for a sandbox that is gone.
func AsError(err error) (*Error, bool) {
	if gone, ok := errors.AsType[*service.GoneError](err); ok {
		return Gone(Shorten(gone.Sandbox)), true
	}
	return errors.AsType[*Error](err)
}

// Fail answers with an Error, or with a native error in that form.
func (e *Edge) Fail(w http.ResponseWriter, r *http.Request, err error) {
	failure, ok := AsError(err)
	if !ok {
		if r.Context().Err() != nil && errors.Is(err, context.Canceled) {
			err = engine.Errorf(engine.CodeServiceUnavailable, "the engine is stopping: try again")
		}
		code := engine.CodeOf(err)
		failure = Errorf(code.HTTPStatus(), "%s", err)
		if code == engine.CodeRateLimited {
			w.Header().Set("Retry-After", "1")
		}
		if code == engine.CodeFailedPrecondition {
			failure.Status = http.StatusConflict
		}
		if code == engine.CodeInternal && r.Context().Err() == nil {
			e.Log.Error("an E2B request failed", "route", r.Pattern, "error", err)
		}
	}
	httpserve.WriteJSON(w, failure.Status, failure)
}
