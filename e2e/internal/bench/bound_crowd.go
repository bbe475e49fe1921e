package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"example.com/space/engine"
)

func init() { bounds["crowd"] = (*rig).crowd }

// creates are samples of a create and its first command, by the size of the pool.
type creates map[int][]sample

var crowdPools = []int{0, engine.DefaultPoolSize}

// crowd cannot interleave its two sides, since filling the host takes minutes. It takes half of the empty host's
// samples before filling it, and half afterwards.
func (r *rig) crowd(ctx context.Context) ([]Reading, error) {
	count, half := cmp.Or(r.Sandboxes, 200), (min(r.Rounds, 20)+1)/2
	empty, crowded := creates{}, creates{}
	if _, err := r.createAndRun(ctx); err != nil { // fills the host's caches
		return nil, err
	}
	if err := r.timeCreates(ctx, half, empty); err != nil {
		return nil, err
	}
	if err := fill(ctx, count, r.keep); err != nil {
		return nil, err
	}
	if err := r.timeCreates(ctx, 2*half, crowded); err != nil {
		return nil, err
	}
	pid, err := r.enginePID()
	if err != nil {
		return nil, err
	}
	hostBefore, beforeErr := hostCPUSeconds()
	share, err := coreShare(ctx, pid, r.Idle)
	hostAfter, afterErr := hostCPUSeconds()
	if err := errors.Join(err, beforeErr, afterErr, r.allAwake(ctx), r.tidy(ctx)); err != nil {
		return nil, err
	}
	if err := r.timeCreates(ctx, half, empty); err != nil {
		return nil, err
	}
	readings := []Reading{{
		Title: fmt.Sprintf("crowd: The engine's CPU over %s, with %d idle sandboxes", r.Idle, count),
		Value: 100 * share, Most: 2, Unit: "% of a core",
	}, {
		Title: "crowd: The whole host's CPU meanwhile", Value: 100 * (hostAfter - hostBefore) / r.Idle.Seconds(), Unit: "% of a core",
	}}
	for _, pool := range crowdPools {
		among, alone := timingsOf(crowded[pool], false).P50, timingsOf(empty[pool], false).P50
		title := fmt.Sprintf("crowd: A create and its first command with a pool of %d, p50 of %d: %.1f ms among %d idle sandboxes, %.1f ms on an empty host",
			pool, 2*half, among, count, alone)
		readings = append(readings, Reading{Title: title, Value: among / alone, Most: 1.5, Unit: "times"})
	}
	return readings, nil
}

// timeCreates starts each sample on a settled host, and leaves it settled with the pool off.
func (r *rig) timeCreates(ctx context.Context, rounds int, into creates) error {
	for _, pool := range crowdPools {
		if err := r.setPool(ctx, pool); err != nil {
			return err
		}
		for range rounds {
			taken, err := comparison{}.turn(ctx, contender{name: "create", take: r.createAndRun}, 1, r.settle)
			if err != nil {
				return err
			}
			into[pool] = append(into[pool], taken...)
		}
	}
	return errors.Join(r.setPool(ctx, 0), r.settle(ctx))
}
