package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/prometheus/procfs"
)

func init() {
	bounds["memory"] = (*rig).idleMemory
	bounds["msb-memory"] = (*rig).idleMemoryBesideMicrosandbox
}

// footprint is a sample of an idle host's memory use, in MiB.
type footprint struct{ available, engine float64 }

// idleMemory takes the two sides in the order ours, bare, bare, ours, which cancels a drift of the host.
func (r *rig) idleMemory(ctx context.Context) ([]Reading, error) {
	if err := r.startFloor(ctx); err != nil {
		return nil, err
	}
	count, rounds := cmp.Or(r.Sandboxes, 100), min(r.Rounds, 2)
	var ours, bare float64
	// The engine keeps freed memory for a while, so its growth is measured from its lowest sample.
	least, most := math.Inf(1), 0.0
	for _, isOurs := range []bool{true, false, false, true}[:2*rounds] {
		add, mean := r.floor.hold, &bare
		if isOurs {
			add, mean = r.keep, &ours
		}
		empty, full, err := r.emptyAndFull(ctx, count, add)
		if err != nil {
			return nil, err
		}
		*mean += (empty.available - full.available) / float64(count*rounds)
		least = min(least, empty.engine, full.engine)
		if isOurs {
			most = max(most, full.engine)
		}
	}
	engineShare := Reading{
		Title: fmt.Sprintf("memory: The engine's share of each of %d, as its anonymous memory went from %.1f to %.1f MiB", count, least, most),
		Value: (most - least) / float64(count), Most: 1, Unit: "MiB",
	}
	if ours <= 0 || bare <= 0 {
		return []Reading{engineShare}, fmt.Errorf("MemAvailable did not drop over %d VMs: %w", count, errTooNoisy)
	}
	title := fmt.Sprintf("memory: An idle sandbox's %.1f MiB against a bare VMM's %.1f, by the drop in MemAvailable over %d, idle for %s; rounds: %d",
		ours, bare, count, r.Idle, rounds)
	return []Reading{{Title: title, Value: ours / bare, Most: 1.15, Unit: "times"}, engineShare}, nil
}

func (r *rig) idleMemoryBesideMicrosandbox(ctx context.Context) ([]Reading, error) {
	peer, err := r.openMicrosandbox(ctx)
	if err != nil {
		return nil, err
	}
	defer killWithVariable("MSB_HOME=" + peer.home)
	count := cmp.Or(r.Sandboxes, 10)
	var each []float64
	for _, add := range []func(context.Context) error{r.keep, peer.keep} {
		empty, full, err := r.emptyAndFull(ctx, count, add)
		if err != nil {
			return nil, err
		}
		each = append(each, (empty.available-full.available)/float64(count))
	}
	if slices.Min(each) <= 0 {
		return nil, fmt.Errorf("MemAvailable did not drop over %d VMs: %w", count, errTooNoisy)
	}
	title := fmt.Sprintf("msb-memory: An idle sandbox's %.1f MiB against microsandbox %s's %.1f, by the drop in MemAvailable over %d, idle for %s",
		each[0], peer.version, each[1], count, r.Idle)
	return []Reading{{Title: title, Value: each[0] / each[1], Most: 1, Unit: "times"}}, nil
}

var errTooNoisy = errors.New("other programs drown the measure: close them, or raise --sandboxes")

func (r *rig) emptyAndFull(ctx context.Context, count int, add func(context.Context) error) (empty, full footprint, err error) {
	if empty, err = r.footprintAtRest(ctx); err != nil {
		return empty, full, err
	}
	if err := fill(ctx, count, add); err != nil {
		return empty, full, err
	}
	full, err = r.footprintAtRest(ctx)
	return empty, full, errors.Join(err, r.allAwake(ctx), r.tidy(ctx))
}

func (r *rig) footprintAtRest(ctx context.Context) (footprint, error) {
	pid, err := r.enginePID()
	if err := errors.Join(err, r.settle(ctx), sleep(ctx, r.Idle)); err != nil {
		return footprint{}, err
	}
	process, err := procfs.NewProc(pid)
	if err != nil {
		return footprint{}, err
	}
	status, statusErr := process.NewStatus()
	_, available, err := hostMemoryMiB()
	return footprint{available: available, engine: float64(status.RssAnon) / (1 << 20)}, errors.Join(statusErr, err)
}
