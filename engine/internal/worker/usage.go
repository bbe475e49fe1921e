package worker

import (
	"context"

	"example.com/space/engine"
	"example.com/space/engine/internal/worker/disk"
)

// usage measures the pool.
func (w *Worker) usage(_ context.Context) (engine.WorkerUsage, error) {
	free, err := w.freeDiskMiB()
	return engine.WorkerUsage{Worker: w.id, UsedBytes: disk.Usage(w.layout.pool().Dir()), FreeBytes: int64(free) << 20}, err
}
