package worker

import (
	"context"
	"sync"

	"example.com/space/engine/internal/workerapi"
)

// nodeAPI implements workerapi.Node.
type nodeAPI struct {
	*registry
	configuring sync.Mutex
}

func (a *nodeAPI) Configure(_ context.Context, egress workerapi.Egress) error {
	a.configuring.Lock()
	defer a.configuring.Unlock()
	if err := a.deps.Gateway.Configure(egress); err != nil {
		return err
	}
	changed, err := a.deps.BootSnapshots.SetProvision(a.deps.Provision())
	if changed {
		a.deps.Pools.Flush()
	}
	a.deps.ReportSoon()
	return err
}

func (a *nodeAPI) SetPools(_ context.Context, pools []workerapi.PoolSpec) error {
	a.deps.Pools.Set(pools)
	return nil
}
