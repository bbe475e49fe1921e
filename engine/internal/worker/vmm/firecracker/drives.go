package firecracker

import (
	"context"

	"example.com/space/engine/internal/worker/vmm"
)

func limitedDrive(name string, readOnly bool) drive {
	bucket := func(perSecond int64) tokenBucket {
		return tokenBucket{Size: perSecond * vmm.BurstSeconds, RefillMilliseconds: 1000 * vmm.BurstSeconds}
	}
	return drive{
		ID: name, Path: name, Cache: cacheWriteback, ReadOnly: readOnly,
		Limits: &rateLimiter{Bytes: bucket(vmm.DriveBytesPerSecond), Ops: bucket(vmm.DriveOpsPerSecond)},
	}
}

func (v *vm) SwapDrive(ctx context.Context, name, image string) error {
	if err := vmm.Relink(image, v.root.file(name)); err != nil {
		return err
	}
	return v.api.send(ctx, driveUpdate{ID: name, Path: name})
}
