package qemu

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"

	"example.com/space/engine/internal/worker/vmm"
)

// rawNode names the block node that a drive's device is attached to. The node below it has the file.
func rawNode(drive string) string { return drive + "-raw" }

func driveArgs(name string, readOnly bool) []string {
	access := "cache=writeback,discard=unmap"
	if readOnly {
		access = "readonly=on"
	}
	access += fmt.Sprintf(",throttling.bps-total=%d,throttling.bps-total-max=%d,throttling.iops-total=%d,throttling.iops-total-max=%d",
		vmm.DriveBytesPerSecond, vmm.DriveBytesPerSecond*vmm.BurstSeconds, vmm.DriveOpsPerSecond, vmm.DriveOpsPerSecond*vmm.BurstSeconds)
	return []string{
		"-drive", fmt.Sprintf("if=none,id=%s,node-name=%s,format=raw,%s,file.locking=off,file.filename=%s",
			name, rawNode(name), access, inJail(name)),
		"-device", "virtio-blk-device,drive=" + name,
	}
}

// SwapDrive opens the image as a new node, and moves the drive's raw node onto it. Only a resize tells the guest.
func (v *vm) SwapDrive(ctx context.Context, name, image string) error {
	info, err := os.Stat(image)
	if err != nil {
		return err
	}
	if err := vmm.Relink(image, v.file(name)); err != nil {
		return err
	}
	file := "f" + rand.Text()
	return withMonitor(ctx, filepath.Join(v.dir, monitorSocket), func(m *monitor) error {
		for _, command := range []request{
			{Execute: "blockdev-add", Arguments: arguments{Driver: "file", Node: file, Filename: inJail(name), Locking: "off", Discard: "unmap"}},
			{Execute: "blockdev-reopen", Arguments: arguments{Nodes: []arguments{{Driver: "raw", Node: rawNode(name), File: file, Discard: "unmap"}}}},
			{Execute: "block_resize", Arguments: arguments{Node: rawNode(name), Size: new(info.Size())}},
		} {
			if _, err := m.call(command); err != nil {
				return err
			}
		}
		return nil
	})
}
