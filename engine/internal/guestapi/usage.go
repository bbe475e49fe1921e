package guestapi

import (
	"context"
	"encoding/json"
	"io"
	"time"
)

// OpUsage is answered by a stream that holds a list of Usage in JSON.
const OpUsage Op = "usage"

// How often an agent samples, and how many samples it keeps: those of an hour.
const (
	UsageInterval   = 5 * time.Second
	MaxUsageSamples = 720
)

// Usage is one sample of a guest's resource use, as the guest reports it. Sizes are in bytes.
type Usage struct {
	Time time.Time `json:"time"`
	// CPUPercent is since the sample before. 100 is all CPUs.
	CPUPercent   float64 `json:"cpu_percent"`
	MemoryTotal  int64   `json:"memory_total"`
	MemoryUsed   int64   `json:"memory_used"`
	MemoryCached int64   `json:"memory_cached"`
	DiskTotal    int64   `json:"disk_total"`
	DiskUsed     int64   `json:"disk_used"`
}

// Usage returns the guest's samples, oldest first. They begin with the first call, so a guest that nobody asks stays idle.
func (c *Client) Usage(ctx context.Context) ([]Usage, error) {
	const maxSampleBytes = 512
	stream, err := c.download(ctx, Request{Op: OpUsage})
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	text, err := io.ReadAll(io.LimitReader(stream, MaxUsageSamples*maxSampleBytes))
	if err != nil {
		return nil, err
	}
	// An array drops what is beyond it, where a slice would grow to many times the text's size.
	var decoded [MaxUsageSamples]*Usage
	if err := json.Unmarshal(text, &decoded); err != nil {
		return nil, malformed(err)
	}
	var samples []Usage
	for _, sample := range decoded {
		if sample != nil {
			samples = append(samples, *sample)
		}
	}
	return samples, nil
}
