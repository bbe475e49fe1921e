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
