package capacity

import (
	"context"
	"time"

	"example.com/space/engine/lib/retry"
)

const (
	trimInterval = 5 * time.Second
	// trimDelay gathers a burst of removals, and lets the kernel close a killed VMM's files.
	trimDelay = time.Second
	// worthTrimmingBytes avoids a trim for every small file.
	worthTrimmingBytes = 16 << 20
)

// Freed says that files in the pool were removed. Without it, their space goes back within about 15 seconds.
func (d *Disk) Freed() {
	select {
	case d.freed <- struct{}{}:
	default:
	}
}

func (d *Disk) keepTrimming(ctx context.Context) {
	failures := Failures{Log: d.log, Doing: "give freed space back to the host"}
	var leftBytes int64 // the slack that a trim does not remove
	for {
		var err error
		select {
		case <-d.freed:
			if retry.Sleep(ctx, trimDelay) {
				err = d.settle()
			}
		case <-time.After(trimInterval):
			if d.Low() {
				err = d.settle()
			}
		case <-ctx.Done():
			return
		}
		if err == nil {
			leftBytes, err = d.trim(leftBytes)
		}
		failures.Note(err)
	}
}

func (d *Disk) settle() error {
	if err := d.KeepWritable(); err != nil {
		return err
	}
	return d.pool.Settle()
}

func (d *Disk) trim(leftBytes int64) (int64, error) {
	slack, err := d.pool.SlackBytes()
	if err != nil || slack < max(leftBytes, 0)+worthTrimmingBytes {
		return min(leftBytes, slack), err
	}
	if err := d.pool.Trim(); err != nil {
		return leftBytes, err
	}
	// What was freed or written during the trim must not pass for slack that cannot be removed.
	slack, err = d.pool.SlackBytes()
	return min(slack, leftBytes+worthTrimmingBytes), err
}
