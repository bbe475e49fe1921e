package bench

import (
	"context"
	"errors"
	"fmt"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/client"
)

func init() {
	register("cold", comparison{
		title:  "A create and its first command, until the result has arrived",
		target: 1.1, pool: 0,
		contenders: func(ctx context.Context, r *rig) ([]contender, error) {
			floor, err := r.bareVMM(ctx, "bare VMM", 1)
			return []contender{{name: "space SDK, empty pool", take: r.createAndRun}, floor}, err
		},
	})
}

func (r *rig) createAndRun(ctx context.Context) (_ sample, err error) {
	start := time.Now()
	created, err := r.api.CreateSandbox(ctx, engine.CreateSandbox{Template: template}, client.NoWait())
	if err != nil {
		return sample{}, err
	}
	defer r.remove(ctx, &err, created.SandboxID)
	err = r.run(ctx, created.SandboxID, "true")
	return sample{took: time.Since(start)}, err
}

// run returns once the command's result has arrived.
func (r *rig) run(ctx context.Context, sandbox engine.SandboxID, command ...string) error {
	session, err := r.api.Exec(ctx, sandbox, engine.CreateCommand{Command: command})
	if err != nil {
		return err
	}
	defer session.Close()
	exit, err := session.Copy(nil, nil)
	if err == nil && exit.Code != 0 {
		err = fmt.Errorf("%q ended with %+v", command, exit)
	}
	return err
}

// remove is for defer: it adds its failure to *err.
func (r *rig) remove(ctx context.Context, err *error, sandbox engine.SandboxID) {
	_, failure := r.api.DeleteSandbox(ctx, sandbox)
	*err = errors.Join(*err, failure)
}
