//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/engine"
)

// smallDisk is the top folder of a filesystem that a test may fill.
type smallDisk struct {
	t   *testing.T
	dir string
}

// engineOnSmallDisk returns an engine that is not up yet, whose home is on a filesystem of its own.
func engineOnSmallDisk(t *testing.T) (*h.Engine, smallDisk) {
	if _, err := exec.LookPath("mkfs.ext4"); err != nil || os.Geteuid() != 0 {
		t.Skip("needs mkfs.ext4, and root to mount its filesystem")
	}
	image, disk := filepath.Join(t.TempDir(), "small.img"), smallDisk{t: t}
	t.Cleanup(func() { _ = unix.Unmount(disk.dir, unix.MNT_DETACH) }) // after the purge; the test may not have got to mounting
	own := suite.OwnEngine(t, "full")
	disk.dir = filepath.Dir(own.Home)
	h.Start(t, exec.Command("mkfs.ext4", "-q", "-m", "0", "-E", "lazy_journal_init", image, "5G")).Wait().OK()
	h.Start(t, exec.Command("mount", "-o", "loop,noinit_itable", image, disk.dir)).Wait().OK()
	return own, disk
}

func (d smallDisk) freeMiB() int {
	var stat unix.Statfs_t
	h.Check(d.t, unix.Statfs(d.dir, &stat))
	return int(int64(stat.Bavail) * stat.Bsize >> 20)
}

// fill uses up the disk until only the given space is free, as another program might. For zero, it writes until a write
// fails.
func (d smallDisk) fill(leftMiB int) (path string) {
	file, err := os.CreateTemp(d.dir, "filler")
	h.Check(d.t, err)
	defer file.Close()
	size, step := int64(0), int64(d.freeMiB()-leftMiB)<<20
	for step >= 4096 && (size == 0 || leftMiB == 0) {
		if err := unix.Fallocate(int(file.Fd()), 0, size, step); errors.Is(err, unix.ENOSPC) {
			step /= 2
		} else {
			h.Check(d.t, err)
			size += step
		}
	}
	return file.Name()
}

// usedMiB adds up what `space df` shows for an id.
func usedMiB(t *testing.T, own *h.Engine, id string) (mib int) {
	for _, item := range h.Decode[engine.DiskUsage](t, own.Must(t, "df", "--json")).Workers[0].Items {
		if item.ID == id {
			mib += int(item.Bytes >> 20)
		}
	}
	return mib
}

func TestDirectAFullDiskLosesNothing(t *testing.T) {
	h.Long(t)
	direct(t)
	own, disk := engineOnSmallDisk(t)
	host := own.Host(t)
	own.Up(t)
	writer, bystander, doomed := own.Create(t), own.Create(t), own.Create(t)
	write := func(mib int) string {
		return fmt.Sprintf("dd if=/dev/zero of=big bs=4M count=%d oflag=direct conv=fsync status=none && stat -c %%s big", mib/4)
	}
	doomed.Sh(write(128))
	if own, clone := usedMiB(t, own, doomed.ID), usedMiB(t, own, bystander.ID); own < 128 || clone > 32 {
		t.Errorf("df has %d MiB for a sandbox that wrote 128, and %d for one that only shares its template", own, clone)
	}

	fillers := []string{disk.fill(540)}
	own.Run(t, "create").Fails(1, "MiB free", "space prune")
	own.Run(t, "suspend", bystander.ID).Fails(1, "MiB free")
	const writtenMiB = 600 // more than the disk has left
	writing := writer.Start(write(writtenMiB))
	h.Eventually(t, "the writer is stalled", func() bool { return strings.Contains(host.Status(host.VMM(writer)), "T (stopped)") })
	own.Run(t, "exec", writer.ID, "--", "true").Fails(125, "stalled", "space rm")
	bystander.Sh("echo kept > file; sync")

	fillers = append(fillers, disk.fill(0))
	own.Must(t, "prune", "--all")
	before := disk.freeMiB()
	own.Must(t, "rm", "--force", doomed.ID)
	h.Eventually(t, "the host has the deleted sandbox's space back", func() bool { return disk.freeMiB() > before+100 })

	for _, filler := range fillers {
		h.Check(t, os.Remove(filler))
	}
	h.Equal(t, "what the writer wrote", writing.Wait().OK(), fmt.Sprint(writtenMiB<<20))
	h.Equal(t, "the bystander's file", bystander.Sh("cat file"), "kept")
	own.Create(t).Sh("touch new; sync")
}

func withUnsyncedFiles(t *testing.T, own *h.Engine, unsyncedMiB int) h.Sandbox {
	writer := own.Create(t)
	// Left to itself, the guest would write its cache out within half a minute.
	own.Must(t, "exec", writer.ID, "--user", "root", "--", "sh", "-ec",
		"cd /proc/sys/vm; echo 0 > dirty_writeback_centisecs; echo 80 > dirty_ratio; echo 70 > dirty_background_ratio")
	writer.Sh(fmt.Sprintf("echo kept > file; head -c %dM /dev/zero > unsynced", unsyncedMiB))
	return writer
}

// stalledWriter returns a sandbox that is stalled, and has a file that it has not synced. It also has unsyncedMiB of
// other data.
func stalledWriter(t *testing.T, own *h.Engine, disk smallDisk, unsyncedMiB int) (writer h.Sandbox, filler string) {
	host := own.Host(t)
	writer = withUnsyncedFiles(t, own, unsyncedMiB)
	filler = disk.fill(540)
	// The pauses give the engine the half second that it may need to notice a disk that was filled at once.
	writer.Spawn("for i in $(seq 150); do dd if=/dev/zero of=big bs=4M count=1 seek=$i oflag=direct conv=notrunc; sleep 0.02; done")
	h.Eventually(t, "the writer is stalled", func() bool { return strings.Contains(host.Status(host.VMM(writer)), "T (stopped)") })
	return writer, filler
}

func TestDirectAStalledSandboxHoldsUpNoEngineAndLosesNothing(t *testing.T) {
	h.Long(t)
	direct(t)
	own, disk := engineOnSmallDisk(t)
	host := own.Host(t)
	own.Up(t)
	writer, filler := stalledWriter(t, own, disk, 1)

	next := host.CrashEngine()
	own.Run(t, "exec", writer.ID, "--", "true").Fails(125, "stalled", "space rm")
	h.Contains(t, awaitUnresponsive(t, writer), "stalled")

	own.Must(t, "down")
	host.AwaitRelease()
	h.Equal(t, "whether a guest failed to sync", strings.Contains(next.Wait().Stderr, "did not sync"), false)
	h.Contains(t, own.Run(t, h.UpArgs()...).Stderr, "space prune", "The engine is running")
	own.Must(t, "prune", "--all")
	h.Check(t, os.Remove(filler))
	h.Eventually(t, "the writer is back", func() bool { return own.Run(t, "restart", writer.ID).Code == 0 })
	h.Equal(t, "what it had not synced", writer.Sh("cat file; stat -c %s unsynced"), fmt.Sprint("kept\n", 1<<20))
}

func TestDirectARestartOnANearlyFullDiskLosesNothing(t *testing.T) {
	h.Long(t)
	direct(t)
	own, disk := engineOnSmallDisk(t)
	own.Up(t)
	writer, filler := stalledWriter(t, own, disk, 1)
	writer.Do("restart")
	h.Equal(t, "what it had not synced", writer.Sh("cat file"), "kept")
	writer.Do("rm")
	h.Check(t, os.Remove(filler))

	// This sandbox has more in its page cache than the disk can take, so its VM must not end until there is disk space.
	const unsyncedMiB = 450
	writer, filler = stalledWriter(t, own, disk, unsyncedMiB)
	own.Run(t, "down").Fails(1, "would lose", "space prune")
	own.Run(t, "restart", writer.ID).Fails(1, "space prune")
	writer.Is(engine.StateRunning)
	h.Check(t, os.Remove(filler))
	h.Eventually(t, "the writer carries on", func() bool { return own.Run(t, "exec", writer.ID, "--", "true").Code == 0 })
	assertKeptItsProcesses(t, writer)
	writer.Do("restart")
	h.Equal(t, "what it had not synced", writer.Sh("cat file; stat -c %s unsynced"), fmt.Sprint("kept\n", unsyncedMiB<<20))
}

// There is space for any one guest's memory, but not for all their writes and captures together.
func TestDirectDownSavesEveryGuestsWritesBeforeAnyMemory(t *testing.T) {
	h.Long(t)
	direct(t)
	own, disk := engineOnSmallDisk(t)
	own.Up(t)
	const unsyncedMiB = 250
	var writers []h.Sandbox
	for range 4 {
		writers = append(writers, withUnsyncedFiles(t, own, unsyncedMiB))
	}
	filler := disk.fill(1450)
	own.Must(t, "down")
	h.Check(t, os.Remove(filler))
	own.Up(t)
	for _, writer := range writers {
		h.Equal(t, "what it had not synced", writer.Sh("cat file; stat -c %s unsynced"), fmt.Sprint("kept\n", unsyncedMiB<<20))
	}
}

func engineWithOneGiB(t *testing.T) (*h.Engine, h.Host) {
	own := suite.OwnEngine(t, "budget")
	return own, upWithOneGiB(t, own)
}

// upWithOneGiB starts an engine, and fails the test unless the kernel limits its VMs to 1 GiB.
func upWithOneGiB(t *testing.T, own *h.Engine) h.Host {
	host := own.Host(t)
	up := own.Command(h.UpArgs()...)
	up.Env = append(up.Env, "SPACE_MEMORY_BUDGET=1GiB")
	h.Start(t, up).Wait().OK()
	if limit := host.MemoryLimit(); limit != 1<<30 {
		t.Fatalf("the VMs' cgroup has a limit of %d bytes", limit)
	}
	return host
}

func TestDirectVMsKeepToTheMemoryBudget(t *testing.T) {
	h.Long(t)
	direct(t)
	own, host := engineWithOneGiB(t)
	awaitWarm := func(what string, holds func(ready int) bool) {
		h.Eventually(t, what, func() bool { return holds(own.Status(t).Pools[0].Ready) })
	}
	h.Equal(t, "the budget", own.Status(t).Nodes[0].Capacity.MemoryMiB, 1024)
	own.Run(t, "create", "--memory", "2GiB").Fails(1, "at most 1024 MiB")
	awaitWarm("the pool fills", func(ready int) bool { return ready > 0 })

	// The hogs allocate memory in turns: as much as the test needs, but not so much that one is suspended.
	// A single one would come near its guest's own limit, and be killed there.
	hogs := []h.Sandbox{own.Create(t), own.Create(t)}
	for _, hog := range hogs {
		own.Must(t, "exec", hog.ID, "--user", "root", "--", "mount", "-o", "remount,size=1g", "/dev/shm")
	}
	takeUpTo := func(mib int) {
		for turn, used := 0, host.MemoryUsedMiB(); used < mib; turn, used = turn+1, host.MemoryUsedMiB() {
			hogs[turn%2].Sh(fmt.Sprintf("head -c %dM /dev/zero >> /dev/shm/held", max((mib-used)/3, 8)))
		}
	}
	takeUpTo(800)
	awaitWarm("the pool is given up", func(ready int) bool { return ready == 0 })
	takeUpTo(910)
	own.Run(t, "create").Fails(1, "out of memory", "space suspend")
	for _, hog := range hogs {
		h.Equal(t, "the state of a sandbox in use", hog.Inspect().State, engine.StateRunning)
	}

	own.Must(t, "rm", "--force", hogs[0].ID, hogs[1].ID)
	awaitWarm("the pool refills", func(ready int) bool { return ready > 0 })
	own.Create(t).Sh("true")
}
