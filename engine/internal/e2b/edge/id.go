package edge

import (
	"strings"

	"github.com/google/uuid"

	"example.com/space/engine"
)

// ShortID is a native id as E2B wants it: its UUID's 32 digits, since a hyphen would break the host name of a port.
type ShortID string

// Shorten returns the short form of a native id.
func Shorten[ID ~string](id ID) ShortID {
	_, rest, _ := strings.Cut(string(id), "_")
	return ShortID(strings.ReplaceAll(rest, "-", ""))
}

// Lengthen returns the native id that has the prefix, for a short or a native one.
func Lengthen[ID ~string](prefix, text string) (ID, bool) {
	id, err := uuid.Parse(strings.TrimPrefix(text, prefix))
	return ID(prefix + id.String()), err == nil
}

// SandboxID reads a sandbox's id. Any other text names a sandbox that does not exist.
func SandboxID(text string) (engine.SandboxID, error) {
	id, ok := Lengthen[engine.SandboxID](engine.SandboxIDPrefix, text)
	if !ok {
		return "", engine.Errorf(engine.CodeNotFound, "sandbox %.80q does not exist", text)
	}
	return id, nil
}
