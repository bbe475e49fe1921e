package guestapi

import (
	"cmp"
	"strings"

	"example.com/space/engine"
	"example.com/space/engine/lib/termtext"
)

// Failure is an error that the agent reports.
type Failure struct {
	Code    engine.Code        `json:"code"`
	Message string             `json:"message"`
	Reason  engine.ErrorReason `json:"reason,omitempty"`
}

// EncodeFailure returns the bytes of the frame that reports err.
func EncodeFailure(err error) []byte {
	return EncodeJSON(FrameFailure, Failure{Code: engine.CodeOf(err), Message: Printable(err.Error()), Reason: engine.ReasonOf(err)})
}

// asError converts the failure. A guest may not choose a code that blames the caller's credentials or asks for a retry.
func (f Failure) asError() *engine.Error {
	switch f.Code {
	case engine.CodeNotFound, engine.CodeForbidden, engine.CodeConflict, engine.CodeInvalidRequest, engine.CodeFailedPrecondition:
	default:
		f.Code = engine.CodeInternal
	}
	reason := cmp.Or(f.Reason, legacyFailureReason(f))
	if reason != engine.ReasonNoUser && reason != engine.ReasonNoFile && reason != engine.ReasonGuestDiskFull {
		reason = "" // The other reasons describe the engine, so a guest may not claim them.
	}
	return engine.Errorf(f.Code, "%s", Printable(f.Message)).WithReason(reason)
}

// IsDiskFull reports whether a file call failed because the sandbox's disk or volume is full.
func IsDiskFull(err error) bool { return engine.ReasonOf(err) == engine.ReasonGuestDiskFull }

const maxMessageBytes = 2048

// Printable escapes the characters that a terminal would act on, and cuts the middle out of a very long message.
func Printable(message string) string {
	message = termtext.Line(message)
	if len(message) > maxMessageBytes {
		message = strings.ToValidUTF8(message[:maxMessageBytes/2]+"..."+message[len(message)-maxMessageBytes/4:], "")
	}
	return message
}
