package firecracker

import (
	"context"

	"example.com/space/engine/internal/worker/vmm"
)

func (v *vm) SwapDrive(ctx context.Context, name, image string) error {
	if err := vmm.Relink(image, v.root.file(name)); err != nil {
		return err
	}
	return v.api.send(ctx, driveUpdate{ID: name, Path: name})
}
