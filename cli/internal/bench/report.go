package bench

import (
	"slices"
	"time"

	"example.com/space/engine"
)

// Report is one run.
type Report struct {
	Version string         `json:"version"`
	Mode    engine.Mode    `json:"mode"`
	Runtime engine.Runtime `json:"runtime"`
	// Hosts is empty unless the caller is the administrator.
	Hosts     []engine.Node    `json:"hosts"`
	Template  string           `json:"template"`
	Resources engine.Resources `json:"resources"`
	Measures  []Measure        `json:"measures"`
}

// MeasureName identifies a Measure in JSON.
type MeasureName string

// Measure is the samples of one kind, in milliseconds and in the order taken.
type Measure struct {
	Name    MeasureName `json:"name"`
	Title   string      `json:"title"`
	P50     float64     `json:"p50_ms"`
	P90     float64     `json:"p90_ms"`
	P99     float64     `json:"p99_ms"`
	Samples []float64   `json:"samples_ms"`
}

type kind struct {
	name  MeasureName
	title string
}

// The kinds of sample, in the order shown.
var (
	createHit  = kind{"create_hit", "create and first command, from the pool"}
	createCall = kind{"create_call_hit", "the create call alone, from the pool"}
	createMiss = kind{"create_miss", "create and first command, pool empty"}
	command    = kind{"command", "a command in a running sandbox"}
	download   = kind{"output", "16 MiB of output"}
	upload     = kind{"upload", "a file of 16 MiB, written"}
	suspend    = kind{"suspend", "suspend"}
	wake       = kind{"wake", "wake and a command"}
	fork       = kind{"fork", "fork and the child's first command"}
	burst      = kind{"burst", "create and first command, all at once"}

	kinds = []kind{createHit, createCall, createMiss, command, download, upload, suspend, wake, fork, burst}
)

// summarize leaves out the kinds without a sample.
func summarize(samples map[kind][]time.Duration) (measures []Measure) {
	for _, k := range kinds {
		if len(samples[k]) == 0 {
			continue
		}
		measure := Measure{Name: k.name, Title: k.title}
		for _, took := range samples[k] {
			measure.Samples = append(measure.Samples, float64(took.Microseconds())/1000)
		}
		sorted := slices.Sorted(slices.Values(measure.Samples))
		measure.P50, measure.P90, measure.P99 = nearestRank(sorted, 50), nearestRank(sorted, 90), nearestRank(sorted, 99)
		measures = append(measures, measure)
	}
	return measures
}

func nearestRank(sorted []float64, percent int) float64 {
	return sorted[(len(sorted)*percent+99)/100-1]
}
