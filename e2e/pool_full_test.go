//go:build e2e

package e2e

import (
	"os"
	"strings"
	"testing"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/engine"
)

// The filler file's blocks are only reserved, so it uses no disk space under the pool's sparse file.
func TestDirectAFullPoolLosesNothing(t *testing.T) {
	h.Long(t)
	direct(t)
	own := suite.OwnEngine(t, "pool")
	host := own.Host(t)
	own.Up(t)
	if _, err := os.Stat(host.InPool() + ".img"); err != nil {
		t.Skip("needs a pool on a sparse file, and this disk has reflinks of its own")
	}
	writer, sleeper, latecomer, doomed := worked(t, own), worked(t, own), worked(t, own), own.Create(t)
	sleeper.Do("suspend")
	onQEMU := latecomer.Inspect().VMM == engine.VMMQEMU
	pool := smallDisk{t, host.InPool()}
	// Real data would have made btrfs allocate a metadata chunk. The filler does not, so the test writes small files.
	h.Run(t, "sh", "-ec", `mkdir "$0"; head -c 16M /dev/zero | split -b 1K -a 4 - "$0/"; sync -f "$0"`, host.InPool("small")).OK()

	fillers := []string{pool.fill(2048 + 540)} // the first part is kept for metadata
	own.Run(t, "create").Fails(1, "MiB free", "space prune")
	own.Run(t, "suspend", writer.ID).Fails(1, "MiB free")
	writing := writer.Start("dd if=/dev/zero of=big bs=4M count=150 oflag=direct conv=fsync status=none && stat -c %s big")
	h.Eventually(t, "the writer is stalled", func() bool { return strings.Contains(host.Status(host.VMM(writer)), "T (stopped)") })

	// This sandbox writes too little to be stalled, so a write hits the full pool. Firecracker would pass the error on
	// to the guest.
	if onQEMU {
		latecomer.Spawn("until [ -e stop ]; do date >> late && sync late || exit; sleep 1; done; touch stopped")
	}
	fillers = append(fillers, pool.fill(0))
	if onQEMU {
		h.Eventually(t, "its VM is paused", func() bool { return own.Run(t, "cp", latecomer.ID+":/etc/hostname", t.TempDir()).Code != 0 })
		h.Contains(t, awaitUnresponsive(t, latecomer), "does not answer")
	}
	own.Must(t, "rm", "--force", doomed.ID)
	for _, filler := range fillers {
		h.Check(t, os.Remove(filler))
	}
	h.Equal(t, "what the writer wrote", writing.Wait().OK(), "629145600")
	carriesOn(t, writer)
	carriesOn(t, sleeper)
	if onQEMU {
		awaitResponsive(t, latecomer)
		latecomer.Sh("touch stop")
		latecomer.Await("test -e stopped")
	}
}
