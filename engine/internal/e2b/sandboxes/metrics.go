package sandboxes

import (
	"cmp"
	"math"
	"net/http"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/edge"
	"example.com/space/engine/internal/guestapi"
)

type metric struct {
	Timestamp     time.Time `json:"timestamp"`
	TimestampUnix int64     `json:"timestampUnix"`
	CPUCount      int       `json:"cpuCount"`
	CPUUsedPct    float64   `json:"cpuUsedPct"`
	MemUsed       int64     `json:"memUsed"`
	MemTotal      int64     `json:"memTotal"`
	MemCache      int64     `json:"memCache"`
	DiskUsed      int64     `json:"diskUsed"`
	DiskTotal     int64     `json:"diskTotal"`
}

func (s server) metrics(c *edge.Call, b sandbox) error {
	start, startErr := number(c.R.URL.Query(), "start", 0)
	end, endErr := number(c.R.URL.Query(), "end", math.MaxInt64)
	if err := cmp.Or(startErr, endErr); err != nil {
		return err
	}
	if start > end {
		return invalid("the start of the metrics is after their end")
	}
	samples, err := s.usage(c, b)
	if err != nil {
		return err
	}
	found := []metric{}
	for _, sample := range samples {
		// A fork has its parent's samples in its memory.
		if at := sample.Time.Unix(); at >= start && at <= end && !sample.Time.Before(b.CreatedAt) {
			found = append(found, metric{
				Timestamp: sample.Time.UTC().Truncate(time.Second), TimestampUnix: at, CPUCount: b.Resources.VCPU,
				CPUUsedPct: sample.CPUPercent,
				MemUsed:    sample.MemoryUsed, MemTotal: sample.MemoryTotal, MemCache: sample.MemoryCached, DiskUsed: sample.DiskUsed,
				DiskTotal: sample.DiskTotal,
			})
		}
	}
	return c.Reply(http.StatusOK, found)
}

// usage wakes no sandbox: the samples of one that sleeps are out of reach.
func (s server) usage(c *edge.Call, b sandbox) ([]guestapi.Usage, error) {
	if b.State != engine.StateRunning {
		return nil, nil
	}
	stored, err := s.Find(c, edge.Shorten(b.ID))
	if err != nil || stored.State != engine.StateRunning {
		return nil, err
	}
	guest, err := s.Open(c, stored)
	if err != nil {
		return nil, err
	}
	return guest.Agent.Usage(c)
}
