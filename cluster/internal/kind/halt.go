package kind

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"example.com/space/cluster/internal/deploy"
	"example.com/space/cluster/internal/local"
)

const haltTimeout = 20 * time.Minute

// haltScript asks a node's worker to suspend its sandboxes, through files in its folder, and waits for the outcome.
const haltScript = `cd "$0"
[ -n "$(ls pool/machines 2>/dev/null)" ] || exit 0
rm -f halted; touch halt
for second in $(seq 20); do [ -e halt ] || break; sleep 1; done
if rm halt 2>/dev/null; then echo 'its worker is not running' >&2; exit 1; fi
until [ -e halted ]; do sleep 0.2; done
cat halted >&2; [ ! -s halted ]`

// suspendSandboxes goes through the API if that may be asked, and otherwise, or if it fails, to each node's worker.
// Deleting the nodes ends their VMs, so a broken database or control plane must not leave any unsaved.
func (r *run) suspendSandboxes(ctx context.Context, askAPI bool) error {
	if askAPI {
		err := local.ShutDown(ctx, r.Record.Connection(), false, r.report)
		if err == nil || ctx.Err() != nil || local.RefusedToStop(err) {
			return err
		}
	}
	r.report.Detail("asking each worker directly, since the API is unavailable")
	ctx, cancel := context.WithTimeout(ctx, haltTimeout)
	defer cancel()
	var mu sync.Mutex
	var failures error
	err := r.nodes.each(ctx, func(ctx context.Context, name string) error {
		if !r.nodes.runs(ctx, name) {
			return nil
		}
		// A failure is not returned, since that would end the wait for the other nodes.
		if _, err := r.nodes.run(ctx, "exec", name, "sh", "-ec", haltScript, deploy.WorkerDir); err != nil {
			mu.Lock()
			defer mu.Unlock()
			failures = errors.Join(failures, fmt.Errorf("suspend the sandboxes of %s: %w", name, err))
		}
		return nil
	})
	return errors.Join(err, failures)
}
