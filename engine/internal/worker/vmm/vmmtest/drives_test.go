package vmmtest

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"example.com/space/engine/internal/worker/disk"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/worker/vmm"
)

// hasDrives attaches as many as a machine may have. Every other one is read-only, and each holds its own number.
func (s *suite) hasDrives(t *testing.T) {
	const list = `cd /sys/block; for d in vd[c-z]; do echo $(head -c 2 /dev/$d):$(cat $d/ro); done | xargs`
	var drives []machine.Drive
	var want []string
	for i := range vmm.MaxDrives {
		want = append(want, fmt.Sprintf("%02d:%d", i, i%2))
		drives = append(drives, machine.Drive{ReadOnly: i%2 == 1, Place: func(path string) error {
			return errors.Join(os.WriteFile(path, fmt.Appendf(nil, "%02d", i), 0o600), os.Truncate(path, 1<<20))
		}})
	}
	booted := s.start(t, machine.Spec{Resources: size, Drives: drives, PlaceDisk: func(path string) error { return disk.Clone(s.Image, path) }}, "drives")
	expect(t, booted, list, strings.Join(want, " "))

	spec := s.save(t, booted).spec()
	for i, drive := range drives {
		drive.Place = func(path string) error { return disk.Clone(booted.Drive(i), path) }
		spec.Drives = append(spec.Drives, drive)
	}
	restored := s.start(t, spec, "restored")
	expect(t, restored, list, strings.Join(want, " "))
	shell(t, restored, "printf new | dd of=/dev/vdc conv=fsync")
	for m, start := range map[*machine.Machine]string{booted: "00", restored: "new"} {
		content, err := os.ReadFile(m.Drive(0))
		if err != nil || !bytes.HasPrefix(content, []byte(start)) {
			t.Errorf("a drive starts with %.3q, want %q: %v", content, start, err)
		}
	}
}

// takesDisksLater restores a VM that has no disk, and gives it one and a drive. It then grows the disk.
func (s *suite) takesDisksLater(t *testing.T) {
	ctx := t.Context()
	start := func(from *vmm.Snapshot) *machine.Machine {
		m, err := s.Start(ctx, machine.Spec{Resources: size, From: from})
		Must(t, err)
		t.Cleanup(func() { Must(t, m.Destroy()) })
		Must(t, m.AwaitAgent(ctx))
		return m
	}
	blank, saved := start(nil), vmm.Snapshot{Memory: s.Dir + "/blank.memory", State: s.Dir + "/blank.state"}
	Must(t, errors.Join(blank.Pause(ctx), blank.Save(ctx, saved, vmm.AlreadyPaused)))

	m, volume := start(&saved), s.Dir+"/late-volume"
	Must(t, disk.Blank(ctx, volume, 64))
	linkVolume := []machine.Drive{{Place: func(path string) error { return os.Link(volume, path) }}}
	Must(t, m.Attach(ctx, func(path string) error { return disk.Clone(s.Image, path) }, linkVolume))
	Must(t, m.Activate(ctx, machine.Identity{Hostname: "late"}))
	Must(t, m.MountVolumes(ctx, []string{"/data"}))
	expect(t, m, "echo reached-the-volume | tee /mark >/data/mark; sync; cat /etc/hostname; ls /proc/1/exe /dev/pts/ptmx | xargs",
		"late\n/dev/pts/ptmx /proc/1/exe")
	if content, err := os.ReadFile(volume); err != nil || !bytes.Contains(content, []byte("reached-the-volume")) {
		t.Errorf("the guest's write is not in the image that was attached: %v", err)
	}

	Must(t, m.GrowDisk(ctx, 3072))
	Must(t, m.Activate(ctx, machine.Identity{Hostname: "grown"}))
	const check = "cat /mark /data/mark; test $(df -m --output=size / | tail -1) -gt 2800"
	expect(t, m, check, "reached-the-volume\nreached-the-volume")

	spec := s.save(t, m).spec()
	spec.Drives = []machine.Drive{{Place: func(path string) error { return disk.Clone(volume, path) }}}
	expect(t, s.start(t, spec, "restored"), "echo 3 >/proc/sys/vm/drop_caches; "+check, "reached-the-volume\nreached-the-volume")
}
