package files

import (
	"net/http"
	"strings"

	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/edge"
	"example.com/space/engine/internal/guestapi"
)

// explain gives the agent's failures the statuses that E2B has for them.
func explain(err error) error {
	switch {
	case err == nil:
		return nil
	case guestapi.IsDiskFull(err):
		return edge.Errorf(http.StatusInsufficientStorage, "%s", err)
	case engine.CodeOf(err) == engine.CodeInvalidRequest && strings.HasPrefix(err.Error(), "no user "):
		return edge.Errorf(http.StatusUnauthorized, "%s", err)
	default:
		return err
	}
}

// absent reports whether the agent found nothing at a path. The code alone could also speak of the sandbox.
func absent(err error) bool {
	return err != nil && (strings.HasSuffix(err.Error(), ": no such file or directory") || strings.HasSuffix(err.Error(), ": not a directory"))
}

func invalid(format string, args ...any) error {
	return engine.Errorf(engine.CodeInvalidRequest, format, args...)
}
