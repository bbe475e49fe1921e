package controller

import (
	"context"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
)

// dispatcher runs the first pending operation of each sandbox. One goroutine owns it.
type dispatcher struct {
	*Controller
	running map[engine.SandboxID]run
	ended   chan engine.SandboxID
}

type run struct {
	operation engine.OperationID
	cancel    context.CancelFunc
}

func (c *Controller) dispatch(ctx context.Context) {
	work, unsubscribe := c.store.Subscribe(store.TopicWork)
	defer unsubscribe()
	d := dispatcher{Controller: c, running: map[engine.SandboxID]run{}, ended: make(chan engine.SandboxID, 256)}
	for ctx.Err() == nil {
		var retry <-chan time.Time
		if err := d.startPending(ctx); err != nil {
			c.warn(ctx, "read the pending operations", err)
			retry = time.After(storeRetryDelay)
		}
		select {
		case sandbox := <-d.ended:
			delete(d.running, sandbox)
		case <-work:
		case <-retry:
		case <-ctx.Done():
		}
		for len(d.ended) > 0 {
			delete(d.running, <-d.ended)
		}
	}
	for range len(d.running) {
		<-d.ended
	}
}

func (d dispatcher) startPending(ctx context.Context) error {
	pending, err := d.store.PendingOperations(ctx)
	for i, operation := range pending {
		if i > 0 && pending[i-1].Sandbox == operation.Sandbox {
			continue
		}
		if current, busy := d.running[operation.Sandbox]; !busy {
			d.start(ctx, operation)
		} else if current.operation != operation.ID {
			// The store says that the current one is over: a delete has canceled it.
			current.cancel()
		}
	}
	return err
}

func (d dispatcher) start(ctx context.Context, operation store.Operation) {
	ctx, cancel := context.WithCancel(ctx)
	d.running[operation.Sandbox] = run{operation: operation.ID, cancel: cancel}
	go func() {
		defer cancel()
		d.carryOut(ctx, operation)
		d.ended <- operation.Sandbox
	}()
}
