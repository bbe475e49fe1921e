package local

import (
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize/english"

	"example.com/space/cluster/internal/step"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

// The time that a slow worker needs to suspend its sandboxes.
const (
	shutdownBase       = 5 * time.Minute
	shutdownPerSandbox = 10 * time.Second
	shutdownPerGiB     = time.Minute
)

// ShutdownStep names the step that calls ShutDown.
func ShutdownStep(purge bool) string {
	if purge {
		return "Stop the sandboxes"
	}
	return "Suspend the sandboxes"
}

// ShutDown has the engine suspend its sandboxes, or with purge end them, and waits as long as that may take.
func ShutDown(ctx context.Context, connection client.Config, purge bool, report step.Reporter) error {
	api, err := client.New(connection)
	if err != nil {
		return err
	}
	asking, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	status, err := api.Status(asking)
	if err != nil {
		return fmt.Errorf("get the engine's status: %w", err)
	}
	sandboxes, timeout := shutdownLoad(status.Nodes)
	if status.Mode == engine.ModeKubernetes && !purge {
		timeout += 30 * time.Minute // what the engine allows itself to put everything in the shared store
	}
	report.Detail(english.Plural(sandboxes, "sandbox", "sandboxes"))
	waiting, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if err = api.Shutdown(waiting, engine.Shutdown{Purge: purge}); err != nil && waiting.Err() != nil && ctx.Err() == nil {
		return fmt.Errorf("the engine had not finished after %v", timeout)
	}
	return err
}

// RefusedToStop reports whether ShutDown failed because stopping would lose what sandboxes have written.
// The engine is still running then, and must not be ended by force.
func RefusedToStop(err error) bool { return engine.CodeOf(err) == engine.CodeCapacityUnavailable }

// shutdownLoad bases the timeout on the busiest worker, since the workers suspend in parallel.
func shutdownLoad(nodes []engine.Node) (sandboxes int, timeout time.Duration) {
	for _, node := range nodes {
		usedGiB := max(node.Capacity.MemoryMiB-node.Capacity.FreeMemoryMiB, 0) / 1024
		timeout = max(timeout, time.Duration(node.Sandboxes)*shutdownPerSandbox+time.Duration(usedGiB)*shutdownPerGiB)
		sandboxes += node.Sandboxes
	}
	return sandboxes, shutdownBase + timeout
}
