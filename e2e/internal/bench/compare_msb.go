package bench

import (
	"context"

	"example.com/space/engine"
)

// Each run waits for an idle host: in the KVM lab, a run takes longer than the half second that the warm comparison
// leaves between runs.
func init() {
	register("msb-warm", comparison{
		title:  "A whole process that runs true in a new microVM",
		target: 1.0 / 10, pool: engine.DefaultPoolSize,
		contenders: func(ctx context.Context, r *rig) ([]contender, error) {
			peer, err := r.microsandbox(ctx)
			return []contender{{name: "space run -- true, warm pool", take: r.notingMisses(r.runTrue)}, peer}, err
		},
	})
	register("msb-cold", comparison{
		title:  "The same with no VM waiting",
		target: 1.0 / 3, pool: 0,
		contenders: func(ctx context.Context, r *rig) ([]contender, error) {
			peer, err := r.microsandbox(ctx)
			return []contender{{name: "space run -- true, empty pool", take: r.runTrue}, peer}, err
		},
	})
}
