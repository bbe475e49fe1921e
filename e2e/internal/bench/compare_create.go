package bench

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/space/engine"
)

const burstSize = 100

func init() {
	register("create", comparison{
		title:  "The create call alone, two a second, until the sandbox runs",
		target: 0.4, pool: engine.DefaultPoolSize, burst: 10, pace: 500 * time.Millisecond,
		contenders: func(ctx context.Context, r *rig) ([]contender, error) {
			runc, err := r.container(ctx, "runc")
			return []contender{{name: "space SDK, warm pool", take: r.notingMisses(r.createAlone)}, runc}, err
		},
	})
	// 0.8 times the rate is 1.25 times the time.
	register("burst", comparison{
		title:  "100 creates at once, until the last one's command has ended",
		target: 1.25, pool: 0, maxRounds: 3,
		contenders: func(ctx context.Context, r *rig) ([]contender, error) {
			floor, err := r.bareVMM(ctx, "bare VMMs", burstSize)
			return []contender{{name: "space SDK, empty pool", take: r.createAtOnce}, floor}, err
		},
	})
}

func (r *rig) createAlone(ctx context.Context) (_ sample, err error) {
	start := time.Now()
	created, err := r.api.CreateSandbox(ctx, engine.CreateSandbox{Template: template})
	if err != nil {
		return sample{}, err
	}
	defer r.remove(ctx, &err, created.SandboxID)
	_, err = r.api.Wait(ctx, created)
	return sample{took: time.Since(start)}, err
}

func (r *rig) createAtOnce(ctx context.Context) (_ sample, err error) {
	var creates errgroup.Group
	created := make([]engine.OperationRef, burstSize)
	start := time.Now()
	for i := range created {
		creates.Go(func() (err error) {
			if created[i], err = r.api.CreateSandbox(ctx, engine.CreateSandbox{Template: template}); err != nil {
				return err
			}
			if err := r.run(ctx, created[i].SandboxID, "true"); err != nil {
				_, cause := r.api.Wait(ctx, created[i])
				return errors.Join(cause, err)
			}
			return nil
		})
	}
	err = creates.Wait()
	taken := sample{took: time.Since(start)}
	for _, one := range created {
		if one.SandboxID != "" {
			r.remove(ctx, &err, one.SandboxID)
		}
	}
	return taken, err
}
