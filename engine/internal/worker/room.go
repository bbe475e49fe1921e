package worker

import (
	"context"

	"example.com/space/engine"
)

// shortOfMemory names the idle sandboxes that should be suspended to get back within the budget.
func (w *Worker) shortOfMemory() []engine.SandboxID { return nil }

// reserve holds room for a VM that is about to boot or be restored, or says why there is none. Call done once the VM
// is activated, or has failed.
func (w *Worker) reserve(_ context.Context, size engine.Resources) (done func(), err error) {
	return func() {}, w.admit(size)
}

// admitCapture says why the disk has no room for a suspend or snapshot of the sandbox's VM, if it has none.
func (w *Worker) admitCapture(s *sandbox) error {
	return w.admit(s.snapshot().Spec.Resources)
}
