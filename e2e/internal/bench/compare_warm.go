package bench

import (
	"context"
	"time"

	"example.com/space/engine"
)

// Within a burst, the engine deletes and refills while its next run is timed. The peers' turns wait for both.
func init() {
	register("warm", comparison{
		title:  "A whole process that runs true in a new sandbox, two a second",
		target: 1, spread: 1.5, pool: engine.DefaultPoolSize, burst: 10, pace: 500 * time.Millisecond,
		contenders: func(ctx context.Context, r *rig) ([]contender, error) {
			runc, err := r.container(ctx, "runc")
			if err != nil {
				return nil, err
			}
			// Our sandboxes have no network access either, and gVisor starts faster without it.
			runsc, err := r.container(ctx, "runsc", "--network=none")
			return []contender{{name: "space run -- true, warm pool", take: r.notingMisses(r.runTrue)}, runc, runsc}, err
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
