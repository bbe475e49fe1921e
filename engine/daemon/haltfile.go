package daemon

import (
	"context"
	"errors"
	"os"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/lib/durable"
	"example.com/space/engine/lib/retry"
)

// With these files in a worker's folder, `space down` has the worker suspend its sandboxes when the API cannot pass that on.
const (
	haltFile   = "halt"   // made by `space down`; the worker removes it, and begins
	haltedFile = "halted" // made by the worker at the end: empty, or with its error
	haltPoll   = time.Second
)

// watchHaltFile halts the worker whenever haltFile appears, until ctx ends.
func (p *workerPod) watchHaltFile(ctx context.Context) error {
	err := os.RemoveAll(p.dir.path(haltFile)) // one from before this worker started was not meant for it
	for err == nil {
		if !retry.Sleep(ctx, haltPoll) {
			return nil
		}
		if os.Remove(p.dir.path(haltFile)) != nil {
			continue
		}
		var outcome []byte
		haltErr := p.halt(ctx, engine.Shutdown{})
		if haltErr != nil {
			outcome = []byte(haltErr.Error())
		}
		if err = durable.WriteFile(p.dir.path(haltedFile), outcome); err != nil {
			err = errors.Join(err, haltErr)
		}
	}
	return err
}
