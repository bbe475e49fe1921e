package bench

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/space/engine"
	"example.com/space/engine/client"
)

func init() {
	register("fork", comparison{
		title:  "One child of an idle sandbox, until its first command's result has arrived",
		target: 2,
		contenders: func(_ context.Context, r *rig) ([]contender, error) {
			return []contender{r.forks("fork", 1), {name: "create, empty pool", take: r.createAndRun}}, nil
		},
	})
	register("fork-20", comparison{
		title:  "20 children at once, until the last one's first command's result has arrived",
		target: 1.3, maxRounds: 5,
		contenders: func(ctx context.Context, r *rig) ([]contender, error) {
			floor, err := r.bareVMM(ctx, "20 bare restores in parallel", 20)
			return []contender{r.forks("fork --count 20", 20), floor}, err
		},
	})
}

// idleSandbox returns a sandbox that has run a command and then become idle.
func (r *rig) idleSandbox(ctx context.Context, size engine.Resources) (engine.SandboxID, error) {
	created, err := r.api.CreateSandbox(ctx, engine.CreateSandbox{Template: template, Resources: size})
	if err != nil {
		return "", err
	}
	return created.SandboxID, errors.Join(r.run(ctx, created.SandboxID, "true"), sleep(ctx, 500*time.Millisecond))
}

func (r *rig) forks(name string, count int) contender {
	return contender{name: name, take: func(ctx context.Context) (_ sample, err error) {
		parent, err := r.idleSandbox(ctx, engine.Resources{})
		if err != nil {
			return sample{}, err
		}
		defer r.remove(ctx, &err, parent)
		start := time.Now()
		forked, err := r.api.ForkSandbox(ctx, parent, engine.Fork{Count: count}, client.NoWait())
		var commands errgroup.Group
		for _, child := range forked.Children {
			defer r.remove(ctx, &err, child.SandboxID)
			commands.Go(func() error { return r.run(ctx, child.SandboxID, "true") })
		}
		err = errors.Join(err, commands.Wait())
		return sample{took: time.Since(start)}, err
	}}
}
