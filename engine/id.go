package engine

import (
	"strings"

	"github.com/google/uuid"
)

// An id is a prefix and a UUIDv7, so ids of one kind sort by age.
type (
	// SandboxID starts with "sbx_".
	SandboxID string
	// OperationID starts with "op_".
	OperationID string
	// ProcessID starts with "proc_".
	ProcessID string
	// SessionID names what a data-plane token opens: a process ("proc_"), a sandbox's files ("fs_") or a port ("port_").
	SessionID string
)

// WorkerID is the name of the host or Kubernetes node that a worker runs on.
type WorkerID string

// The prefixes of ids.
const (
	SandboxIDPrefix     = "sbx_"
	OperationIDPrefix   = "op_"
	ProcessIDPrefix     = "proc_"
	FileSessionIDPrefix = "fs_"
)

// NewSandboxID returns a fresh id.
func NewSandboxID() SandboxID { return newID[SandboxID](SandboxIDPrefix) }

// NewOperationID returns a fresh id.
func NewOperationID() OperationID { return newID[OperationID](OperationIDPrefix) }

// NewProcessID returns a fresh id.
func NewProcessID() ProcessID { return newID[ProcessID](ProcessIDPrefix) }

// ParseSandboxID checks the form of an id and returns it in lower case.
func ParseSandboxID(text string) (SandboxID, error) {
	return parseID[SandboxID]("sandbox", SandboxIDPrefix, text)
}

// ParseOperationID checks the form of an id and returns it in lower case.
func ParseOperationID(text string) (OperationID, error) {
	return parseID[OperationID]("operation", OperationIDPrefix, text)
}

// ParseProcessID checks the form of an id and returns it in lower case.
func ParseProcessID(text string) (ProcessID, error) {
	return parseID[ProcessID]("process", ProcessIDPrefix, text)
}

func newID[ID ~string](prefix string) ID {
	return ID(prefix + uuid.Must(uuid.NewV7()).String())
}

func parseID[ID ~string](noun, prefix, text string) (ID, error) {
	const hyphenatedLength = 36
	rest, hasPrefix := strings.CutPrefix(text, prefix)
	id, err := uuid.Parse(rest)
	if !hasPrefix || len(rest) != hyphenatedLength || err != nil {
		return "", Errorf(CodeInvalidRequest, "%.80q is not a %s id: expected %s and a UUID", text, noun, prefix)
	}
	return ID(prefix + id.String()), nil
}
