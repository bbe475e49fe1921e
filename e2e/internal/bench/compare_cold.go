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
		target: 1.3, pool: 0,
		contenders: func(ctx context.Context, r *rig) ([]contender, error) {
			floor, err := r.bareVMM(ctx)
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
	defer func() {
		_, deleteErr := r.api.DeleteSandbox(ctx, created.SandboxID)
		err = errors.Join(err, deleteErr)
	}()
	session, err := r.api.Exec(ctx, created.SandboxID, engine.CreateCommand{Command: []string{"true"}})
	if err != nil {
		return sample{}, err
	}
	defer session.Close()
	exit, err := session.Copy(nil, nil)
	took := time.Since(start)
	if err == nil && exit.Code != 0 {
		err = fmt.Errorf("true ended with %+v", exit)
	}
	return sample{took: took}, err
}
