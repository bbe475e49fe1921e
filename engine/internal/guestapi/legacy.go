package guestapi

import (
	"strings"

	"example.com/space/engine"
)

// The agent of the first release sends no reasons, and it still runs in every sandbox and snapshot that release saved.
// This file derives the reasons from that agent's messages. The text here must not follow changes to today's messages.

func legacyFailureReason(f Failure) engine.ErrorReason {
	switch {
	case f.Code == engine.CodeInvalidRequest && isLegacyNoUser(f.Message):
		return engine.ReasonNoUser
	case f.Code == engine.CodeNotFound && strings.HasSuffix(f.Message, ": no such file or directory"),
		f.Code == engine.CodeInvalidRequest && strings.HasSuffix(f.Message, ": not a directory"):
		return engine.ReasonNoFile
	case f.Code == engine.CodeFailedPrecondition && strings.HasSuffix(f.Message, ": remove some files, or create a sandbox with a larger disk"):
		return engine.ReasonGuestDiskFull
	default:
		return ""
	}
}

func legacyExitReason(exit engine.Exit) engine.ErrorReason {
	if isLegacyNoUser(exit.Message) {
		return engine.ReasonNoUser
	}
	return ""
}

func isLegacyNoUser(message string) bool {
	return strings.HasPrefix(message, `no user "`) &&
		strings.HasSuffix(message, `" in the sandbox's /etc/passwd: name one that exists, or give a uid`)
}
