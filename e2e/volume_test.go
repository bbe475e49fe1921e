//go:build e2e

package e2e

import (
	"path/filepath"
	"slices"
	"testing"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/engine"
)

func findVolume(t *testing.T, name string) engine.Volume {
	t.Helper()
	volumes := h.Decode[[]engine.Volume](t, space.Must(t, "volume", "ls", "--json"))
	at := slices.IndexFunc(volumes, func(volume engine.Volume) bool { return volume.Name == name })
	if at < 0 {
		t.Fatalf("%s is not among %+v", name, volumes)
	}
	return volumes[at]
}

func newVolume(t *testing.T) engine.Volume {
	t.Helper()
	name := unique("data")
	space.Must(t, "volume", "create", name, "--size", "64MiB")
	t.Cleanup(func() { space.Run(t, "volume", "rm", name) }) // the test may have deleted it
	return findVolume(t, name)
}

// volumeImage is a volume's file in the pool.
func volumeImage(volume engine.Volume) string {
	return filepath.Join("volumes", string(volume.ID), "image")
}

// volumeFile is where a volume's image has the /data/file of a sandbox.
const volumeFile = "/files/file"

// capturedVolume is the name of the first volume's copy in a snapshot or a suspended sandbox.
const capturedVolume = "drive0"

func TestVolumeOutlivesSnapshotsForksAndItsSandbox(t *testing.T) {
	long(t)
	// In Kind the images are in the nodes, where the drain's test looks at one.
	isClean := func(file string, image ...string) {
		t.Helper()
		if !h.InKind() {
			host := space.Host(t)
			h.Equal(t, "the file in "+filepath.Join(image...), host.Fsck(host.InPool(image...), volumeFile), file)
		}
	}
	volume := newVolume(t)
	mount := "--volume=" + volume.Name + ":/data"
	box := space.Create(t, mount)
	h.Equal(t, "who has it", string(*findVolume(t, volume.Name).AttachedTo), box.ID)
	space.Run(t, "create", mount).Fails(1, volume.Name)
	space.Run(t, "volume", "rm", volume.Name).Fails(1, volume.Name)
	space.Run(t, "create", "--volume", "no-such-volume:/data").Fails(1, "no-such-volume")

	box.Count(1, 1)
	box.Sh("echo old | tee file > /data/file")
	snapshot := box.Snapshot()
	isClean("old", "snapshots", snapshot, capturedVolume)

	// Each new sandbox gets a private copy of the volume.
	box.Sh("echo new | tee file > /data/file")
	child, restored := box.Fork()[0], space.Create(t, "--from-snapshot", snapshot)
	h.Equal(t, "the child's copy", child.Sh("cat /data/file; echo child > /data/file"), "new")
	h.Equal(t, "the snapshot's copy", restored.Sh("cat /data/file"), "old")
	child.Count(1, 2)
	child.Do("suspend")
	isClean("child", "sandboxes", child.ID, "suspended", capturedVolume)
	box.Do("suspend")
	isClean("new", "sandboxes", box.ID, "suspended", capturedVolume)
	box.Count(1, 2)

	// A rollback leaves the volume as it is, so the snapshot's memory no longer fits.
	box.Sh("echo newest > /data/file")
	box.Do("rollback", snapshot)
	h.Equal(t, "the disk and the volume", box.Sh("cat file /data/file; echo last > /data/file"), "old\nnewest")
	assertLostItsProcesses(t, box, "volume")

	box.Do("rm")
	isClean("last", volumeImage(volume))
	h.Equal(t, "who has it", findVolume(t, volume.Name).AttachedTo, nil)
	next := space.Create(t, "--volume", volume.Name+":/mnt/elsewhere")
	h.Equal(t, "the next sandbox's file", next.Sh("cat /mnt/elsewhere/file"), "last")
	next.Do("rm")
	space.Must(t, "volume", "rm", volume.Name)
	h.Equal(t, "the child's copy", child.Sh("cat /data/file"), "child")
}
