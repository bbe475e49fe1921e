//go:build e2e

package e2e

import (
	"strings"
	"testing"

	h "example.com/space/e2e/internal/harness"
)

func TestBenchReportsEachMeasureAndLeavesNothing(t *testing.T) {
	long(t)
	org := unique("acme")
	user := holder(t, space, space.Must(t, "token", "create", "--org", org))
	report := h.Decode[struct {
		Runtime  struct{ VMM string }
		Measures []struct {
			Name    string
			Samples []float64 `json:"samples_ms"`
		}
	}](t, user("bench", "--rounds", "1", "--burst", "2", "--json").OK())
	h.Equal(t, "the VMM", report.Runtime.VMM, string(space.Status(t).VMM))
	samples := map[string]int{}
	for _, measure := range report.Measures {
		if measure.Name != "create_call_hit" { // Other tests decide whether the pool has a VM.
			name, _, _ := strings.Cut(measure.Name, "_")
			samples[name] += len(measure.Samples)
		}
	}
	h.Equal(t, "samples", samples, map[string]int{"create": 1, "command": 1, "output": 1, "upload": 1, "suspend": 1, "wake": 1, "fork": 1, "burst": 2})
	h.Equal(t, "sandboxes left", user("ls", "-q").OK(), "")
	user("bench", "--rounds", "0").Fails(2, "--rounds")
	user("bench", "absent").Fails(1, "absent")
}
