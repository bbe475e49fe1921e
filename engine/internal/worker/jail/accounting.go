package jail

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// MemoryUse is the memory that VMMs hold. It excludes the page cache of their disks, which the kernel can reclaim.
type MemoryUse struct {
	// OwnBytes is the pages that they have written.
	OwnBytes int64
	// MappedBytes is the pages of memory files and programs that they have read, each counted once.
	MappedBytes int64
	// FaultedBytes is at least all the pages that they have ever written, including those that they have given back.
	FaultedBytes int64
	// RereadBytes is all the pages of files that they have had to read again, soon after the kernel took them back.
	RereadBytes int64
}

// all returns the worker's parent cgroup, whose limits and counters cover every VMM.
func (c *Cgroups) all() Cgroup { return c.Child("") }

// LimitMemory bounds all VMMs together. Past that the kernel kills the largest of them, and nothing else on the host.
// They get no swap, which would hide their memory from the budget, and leave guests' data on the host's disk.
func (c *Cgroups) LimitMemory(bytes int64) error {
	limit := strconv.FormatInt(bytes, 10)
	err := c.all().set("memory", setting{"memory.swappiness", "0"}, setting{"memory.swap.max", "0"})
	if errors.Is(err, fs.ErrNotExist) { // the kernel has no swap
		err = nil
	}
	return errors.Join(err, c.all().set("memory", setting{"memory.limit_in_bytes", limit}, setting{"memory.max", limit}))
}

// MemoryUse measures all VMMs together.
func (c *Cgroups) MemoryUse() (MemoryUse, error) { return c.all().MemoryUse() }

// WrittenMemoryBytes is OwnBytes of all VMMs, read from each one. The kernel lets the counters of their parent group,
// which MemoryUse reads, fall up to two seconds behind.
func (c *Cgroups) WrittenMemoryBytes() (total int64) {
	names, _ := c.Children()
	for _, name := range names {
		use, _ := c.Child(name).MemoryUse() // a VMM that has just ended holds nothing
		total += use.OwnBytes
	}
	return total
}

// MemoryUse measures the VMM.
func (c Cgroup) MemoryUse() (MemoryUse, error) {
	h, err := c.parent.controlling("memory")
	if err != nil {
		return MemoryUse{}, err
	}
	stat, err := os.ReadFile(filepath.Join(c.dir(h), "memory.stat"))
	own, mapped, reread := "total_rss", "total_mapped_file", "total_workingset_refault_file"
	if h.unified {
		own, mapped, reread = "anon", "file_mapped", "workingset_refault_file"
	}
	page := int64(os.Getpagesize())
	return MemoryUse{
		OwnBytes: counter(stat, own), MappedBytes: counter(stat, mapped), FaultedBytes: counter(stat, "pgfault") * page, RereadBytes: counter(stat, reread) * page,
	}, err
}

// RanOutOfMemory reports whether the OOM killer ended the VMM, at its own limit, the limit of all VMMs, or the host's.
func (c Cgroup) RanOutOfMemory() bool {
	h, err := c.parent.controlling("memory")
	if err != nil {
		return false
	}
	file := "memory.oom_control"
	if h.unified {
		file = "memory.events"
	}
	events, _ := os.ReadFile(filepath.Join(c.dir(h), file)) // a group that is gone tells nothing
	return counter(events, "oom_kill") > 0
}

// WrittenBytes is how much the VMM has written to files since it started, or zero if it has ended.
func (c Cgroup) WrittenBytes() (written int64) {
	for _, pid := range c.members() {
		counters, _ := os.ReadFile(filepath.Join("/proc", strconv.Itoa(pid), "io"))
		written += counter(counters, "write_bytes:")
	}
	return written
}

// RunQueueTime is how long the VMM's threads have waited for a CPU, or zero if it has ended.
func (c Cgroup) RunQueueTime() (waited time.Duration) {
	for _, pid := range c.members() {
		threads, _ := procfs.AllThreads(pid)
		for _, thread := range threads {
			counters, _ := thread.Schedstat()
			waited += time.Duration(counters.WaitingNanoseconds)
		}
	}
	return waited
}

// SetStalled sends the VMM SIGSTOP or SIGCONT. It needs no cooperation from the VMM or its guest.
func (c Cgroup) SetStalled(stalled bool) error {
	signal := unix.SIGCONT
	if stalled {
		signal = unix.SIGSTOP
	}
	var failures []error
	for _, pid := range c.members() {
		if err := unix.Kill(pid, signal); err != unix.ESRCH {
			failures = append(failures, os.NewSyscallError("kill", err))
		}
	}
	return errors.Join(failures...)
}

// Stalled reports whether the VMM is stopped, even if an earlier engine process stopped it.
func (c Cgroup) Stalled() bool {
	return slices.ContainsFunc(c.members(), func(pid int) bool {
		status, _ := os.ReadFile(filepath.Join("/proc", strconv.Itoa(pid), "status")) // it may have ended
		return strings.Contains(string(status), "\nState:\tT")
	})
}

func (c Cgroup) members() []int {
	if dirs := c.ownDirs(); len(dirs) > 0 {
		return membersOf(dirs[0])
	}
	return nil
}

// membersOf lists nothing for a group that is gone.
func membersOf(dir string) (pids []int) {
	members, _ := os.ReadFile(filepath.Join(dir, "cgroup.procs"))
	for member := range strings.FieldsSeq(string(members)) {
		// The engine is listed for a moment, while the thread that started the VMM ends.
		if pid, err := strconv.Atoi(member); err == nil && pid > 0 && pid != os.Getpid() {
			pids = append(pids, pid)
		}
	}
	return pids
}

// counter finds a number in lines of names and numbers.
func counter(text []byte, name string) (value int64) {
	fields := strings.Fields(string(text))
	if i := slices.Index(fields, name); i >= 0 && i+1 < len(fields) {
		value, _ = strconv.ParseInt(fields[i+1], 10, 64) // the kernel wrote it
	}
	return value
}
