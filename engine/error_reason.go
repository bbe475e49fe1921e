package engine

import (
	"errors"
	"slices"
)

// ErrorReason tells apart errors that have the same Code, so that no program has to read a message.
// It travels as the Detail with the key "reason".
type ErrorReason string

// The reasons that clients act on.
const (
	ReasonUnknownRoute ErrorReason = "unknown_route"
	ReasonUnknownField ErrorReason = "unknown_field"
	ReasonNoTemplate   ErrorReason = "no_such_template"
	ReasonNoUser       ErrorReason = "no_such_user"
	ReasonNoFile       ErrorReason = "no_such_file"
	// ReasonGuestDiskFull is about a sandbox's own disk or volume, not its host's.
	ReasonGuestDiskFull ErrorReason = "guest_disk_full"
)

const reasonKey = "reason"

// WithReason adds a reason to the error, and returns it.
func (e *Error) WithReason(reason ErrorReason) *Error {
	e.Details = append(e.Details, Detail{Key: reasonKey, Value: string(reason)})
	return e
}

// ReasonOf returns the reason of the first Error in err's chain, or "" if it has none.
func ReasonOf(err error) ErrorReason {
	known, ok := errors.AsType[*Error](err)
	if !ok {
		return ""
	}
	if i := slices.IndexFunc(known.Details, func(d Detail) bool { return d.Key == reasonKey }); i >= 0 {
		return ErrorReason(known.Details[i].Value)
	}
	return ""
}
