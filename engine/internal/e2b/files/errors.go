package files

import (
	"net/http"

	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/edge"
)

// explain gives the agent's failures the statuses that E2B has for them.
func explain(err error) error {
	switch engine.ReasonOf(err) {
	case engine.ReasonGuestDiskFull:
		return edge.Errorf(http.StatusInsufficientStorage, "%s", err)
	case engine.ReasonNoUser:
		return edge.Errorf(http.StatusUnauthorized, "%s", err)
	default:
		return err
	}
}

// absent reports whether the agent found nothing at a path. CodeNotFound alone could also mean a missing sandbox.
func absent(err error) bool { return engine.ReasonOf(err) == engine.ReasonNoFile }

func invalid(format string, args ...any) error {
	return engine.Errorf(engine.CodeInvalidRequest, format, args...)
}
