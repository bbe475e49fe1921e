package engine

import "time"

// SandboxStats is what a sandbox's VM costs its host.
type SandboxStats struct {
	ID              SandboxID `json:"id"`
	Time            time.Time `json:"time"`
	CPUPercent      float64   `json:"cpu_percent" doc:"Since the sample before, or over a quarter of a second. 100 is one core."`
	CPUSeconds      float64   `json:"cpu_seconds" doc:"Since its VM started."`
	MemoryBytes     int64     `json:"memory_bytes" doc:"Its own, without the pages that it shares with its template."`
	Processes       int       `json:"processes" doc:"Commands that are running."`
	ProcessRevision int64     `json:"process_revision" doc:"Rises when a command starts or ends."`
}

// The bounds of the interval between samples in the stream of changes.
const (
	MinStatsInterval = time.Second
	MaxStatsInterval = time.Hour
)
