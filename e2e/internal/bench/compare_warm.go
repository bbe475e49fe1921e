package bench

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"time"

	"example.com/space/engine"
)

// Within a burst, the engine deletes and refills while its next run is timed. The peers' turns wait for both.
func init() {
	register("warm", comparison{
		title:  "A whole process that runs true in a new sandbox, two a second",
		target: 0.5, spread: 1.5, pool: engine.DefaultPoolSize, burst: 10, pace: 500 * time.Millisecond,
		contenders: func(ctx context.Context, r *rig) ([]contender, error) {
			// Our sandboxes have no network access either, and gVisor starts faster without it.
			runsc, err := r.container(ctx, "runsc", "--network=none")
			if err != nil {
				return nil, err
			}
			contenders := []contender{{name: "space run -- true, warm pool", take: r.notingMisses(r.runTrue)}, runsc}
			runc, err := r.container(ctx, "runc")
			if errors.Is(err, exec.ErrNotFound) {
				fmt.Fprintln(r.Progress, "Skipping a row:", err)
				return contenders, nil
			}
			return append(contenders, runc), err
		},
	})
}

func (r *rig) runTrue(ctx context.Context) (sample, error) {
	return timeProcess(r.space(ctx, "run", "--", "true"))
}

// notingMisses marks the samples that begin with no VM waiting.
func (r *rig) notingMisses(take func(context.Context) (sample, error)) func(context.Context) (sample, error) {
	return func(ctx context.Context) (sample, error) {
		pools, err := r.api.Pools(ctx)
		if err != nil {
			return sample{}, err
		}
		taken, err := take(ctx)
		taken.poolMiss = waitingVMs(pools) == 0
		return taken, err
	}
}
