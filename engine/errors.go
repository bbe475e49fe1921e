package engine

import (
	"errors"
	"fmt"
)

// Code classifies an Error for programs.
type Code string

// The codes of the management API.
const (
	CodeInvalidRequest      Code = "invalid_request"
	CodeUnauthorized        Code = "unauthorized"
	CodeForbidden           Code = "forbidden"
	CodeNotFound            Code = "not_found"
	CodeConflict            Code = "conflict"
	CodeIdempotencyConflict Code = "idempotency_conflict"
	CodeFailedPrecondition  Code = "failed_precondition"
	CodeRateLimited         Code = "rate_limited"
	CodeQuotaExceeded       Code = "quota_exceeded"
	CodeInternal            Code = "internal"
	CodeServiceUnavailable  Code = "service_unavailable"
	CodeCapacityUnavailable Code = "capacity_unavailable"
	CodePortUnreachable     Code = "port_unreachable"
)

// Retryable reports whether the same request may succeed later.
func (c Code) Retryable() bool {
	return c == CodeRateLimited || c == CodeServiceUnavailable || c == CodeCapacityUnavailable
}

// HTTPStatus returns the HTTP status of a reply that carries the code.
func (c Code) HTTPStatus() int {
	switch c {
	case CodeInvalidRequest:
		return 400
	case CodeUnauthorized:
		return 401
	case CodeForbidden:
		return 403
	case CodeNotFound:
		return 404
	case CodeConflict, CodeIdempotencyConflict:
		return 409
	case CodeFailedPrecondition:
		return 412
	case CodeRateLimited, CodeQuotaExceeded:
		return 429
	case CodePortUnreachable:
		return 502
	case CodeServiceUnavailable, CodeCapacityUnavailable:
		return 503
	default:
		return 500
	}
}

// Error is a failure that the engine reports. Its message names the cause and the next step.
type Error struct {
	Code      Code     `json:"code"`
	Message   string   `json:"message"`
	RequestID string   `json:"request_id"`
	Retryable bool     `json:"retryable"`
	Details   []Detail `json:"details"`
}

// Detail is one fact about an Error, such as the field at fault.
type Detail struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an Error with a formatted message.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...), Retryable: code.Retryable(), Details: []Detail{}}
}

// CodeOf returns the code of the first Error in err's chain, CodeInternal if there is none, and "" for nil.
func CodeOf(err error) Code {
	if err == nil {
		return ""
	}
	if known, ok := errors.AsType[*Error](err); ok {
		return known.Code
	}
	return CodeInternal
}

// AsError returns err as an Error with err's whole message and the code that CodeOf gives.
func AsError(err error) *Error {
	converted := Errorf(CodeOf(err), "%s", err)
	if known, ok := errors.AsType[*Error](err); ok && known.Details != nil {
		converted.Details = known.Details
	}
	return converted
}
