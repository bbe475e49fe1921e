package sandboxes

import (
	"bytes"
	"encoding/json"
	"net/http"
	"slices"

	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/edge"
	"example.com/space/engine/internal/service"
)

func invalid(format string, args ...any) error {
	return engine.Errorf(engine.CodeInvalidRequest, format, args...)
}

// given is a field of which it only matters whether it asks for anything.
type given bool

// UnmarshalJSON implements json.Unmarshaler.
func (g *given) UnmarshalJSON(text []byte) error {
	var compact bytes.Buffer
	err := json.Compact(&compact, text)
	*g = given(!slices.Contains([]string{"null", "{}", "[]"}, compact.String()))
	return err
}

func refuseIf[Asked ~bool](asked Asked, feature string) error {
	if asked {
		return edge.Unsupported("%s", feature)
	}
	return nil
}

// off reads a switch that is on unless it says otherwise.
func off(option *bool) bool { return option != nil && !*option }

const idempotencyHeader = "Idempotency-Key"

// once passes on the key with which the newer SDKs make their retries safe. The path is that of the management API's
// route for the same request, so a key means the same on both listeners.
func once(c *edge.Call, path string) service.Options {
	return service.Options{Key: service.Key{Value: c.R.Header.Get(idempotencyHeader), Method: http.MethodPost, Path: "/v1/sandboxes" + path}}
}
