package bench

import (
	"context"
	"time"
)

// The pause between commands keeps the cleanup of one out of the next one's time.
func init() {
	register("exec", comparison{
		title:  "true in a running sandbox, ten a second, until the result has arrived",
		target: 1.2, burst: 10, pace: 100 * time.Millisecond,
		contenders: func(ctx context.Context, r *rig) ([]contender, error) {
			sandbox, err := r.keepPair(ctx)
			ours := func(ctx context.Context) (sample, error) {
				start := time.Now()
				err := r.run(ctx, sandbox, "true")
				return sample{took: time.Since(start)}, err
			}
			return []contender{{name: "space SDK", take: ours}, r.bare("a bare VM's agent, asked directly", "exec")}, err
		},
	})
}
