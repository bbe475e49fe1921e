package bench

import (
	"context"
	"fmt"
)

// bounds are the measurements whose target is a fixed limit rather than a contender. Each starts with the warm pool
// off.
var bounds = map[string]func(*rig, context.Context) ([]Reading, error){}

// Reading is one figure, and the most that it may be. A Most of zero means that it has no target.
type Reading struct {
	Title string  `json:"title"`
	Value float64 `json:"value"`
	Most  float64 `json:"most"`
	Unit  string  `json:"unit"`
}

func (r Reading) met() bool { return r.Most == 0 || r.Value <= r.Most }

func (r Reading) String() string {
	if r.Most == 0 {
		return fmt.Sprintf("%s\n  %.2f %s", r.Title, r.Value, r.Unit)
	}
	verdict := "met"
	if !r.met() {
		verdict = "MISSED"
	}
	return fmt.Sprintf("%s\n  %.2f %s, target at most %.4g: %s", r.Title, r.Value, r.Unit, r.Most, verdict)
}
