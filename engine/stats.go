package engine

import "time"

// SandboxStats is a sample of the host resources that a sandbox's VM uses.
type SandboxStats struct {
	ID              SandboxID `json:"id"`
	Time            time.Time `json:"time"`
	CPUPercent      float64   `json:"cpu_percent" doc:"CPU use since the previous sample, or over a quarter of a second. 100 is one core."`
	CPUSeconds      float64   `json:"cpu_seconds" doc:"CPU time since the VM started."`
	MemoryBytes     int64     `json:"memory_bytes" doc:"The VM's private memory, without the pages that it shares with its template."`
	Processes       int       `json:"processes" doc:"The number of running commands."`
	ProcessRevision int64     `json:"process_revision" doc:"Increases when a command starts or ends."`
}

// The bounds of the interval between samples in the stream of changes.
const (
	MinStatsInterval = time.Second
	MaxStatsInterval = time.Hour
)
