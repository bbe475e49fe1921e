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
	// ReasonUnknownRoute means that the engine has no route with the request's path.
	ReasonUnknownRoute ErrorReason = "unknown_route"
	// ReasonUnknownField means that the request's body has a field that the engine does not know.
	ReasonUnknownField ErrorReason = "unknown_field"
	// ReasonNoTemplate means that the request names a template that does not exist.
	ReasonNoTemplate ErrorReason = "no_such_template"
	// ReasonNoUser means that the request names a user who is not in the sandbox's /etc/passwd.
	ReasonNoUser ErrorReason = "no_such_user"
	// ReasonOutOfMemory is the reason of an Exit: the command, or a process that it started, was killed for lack of memory.
	ReasonOutOfMemory ErrorReason = "out_of_memory"
	// ReasonNoFile means that nothing exists at a path in the sandbox, or that one of the path's parents is not a folder.
	ReasonNoFile ErrorReason = "no_such_file"
	// ReasonGuestDiskFull means that the sandbox's own disk or volume is full, not its host's disk.
	ReasonGuestDiskFull ErrorReason = "guest_disk_full"
	// ReasonNeedsWholeContext means that the ONBUILD triggers of an image read files that the build's needs did not name.
	// Build again, with listings of the whole contexts and StartBuild.WholeContext.
	ReasonNeedsWholeContext ErrorReason = "needs_whole_context"
	// ReasonRequestRate means that the token is over its rate. Nothing was done, so any request can be sent again.
	ReasonRequestRate ErrorReason = "request_rate"
)

const reasonKey = "reason"

// WithReason adds a reason to the error, unless the reason is empty, and returns the error.
func (e *Error) WithReason(reason ErrorReason) *Error {
	if reason != "" {
		e.Details = append(e.Details, Detail{Key: reasonKey, Value: string(reason)})
	}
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
