package kind

import (
	"context"

	"sigs.k8s.io/kind/pkg/apis/config/defaults"

	"example.com/space/cluster/internal/home"
	"example.com/space/cluster/internal/local"
	"example.com/space/cluster/internal/step"
	"example.com/space/cluster/internal/sudo"
)

// RemoveNodeImage deletes the default node image, which the runtime refuses while a container uses it.
var RemoveNodeImage = sudo.Job[Runtime, struct{}]{Name: "node-image",
	Work: func(ctx context.Context, runtime Runtime, _ step.Reporter) (struct{}, error) {
		if err := runtime.enter(""); err != nil {
			return struct{}{}, err
		}
		_, err := runtime.run(ctx, "image", "rm", runtime.imageName(defaults.Image))
		return struct{}{}, err
	}}

// DeleteNodeImage does RemoveNodeImage in the runtime that a record's cluster was last in.
func (m Mode) DeleteNodeImage(ctx context.Context, record home.Record, root sudo.Caller) error {
	record.StartedInBoot = local.BootID()
	runtime, err := m.Runtime(ctx, record, true)
	switch {
	case err != nil:
	case runtime.NeedsRoot:
		_, err = sudo.Call(ctx, root, "run "+string(runtime.Program), RemoveNodeImage, runtime)
	default:
		_, err = RemoveNodeImage.Work(ctx, runtime, root.Report)
	}
	return err
}
