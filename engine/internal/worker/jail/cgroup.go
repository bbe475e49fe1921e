package jail

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// Cgroup is one VMM's cgroup in every hierarchy.
type Cgroup struct {
	parent *Cgroups
	name   string
}

// Limits bounds one VMM.
type Limits struct {
	MemoryBytes int64
	CPUs        int
	Threads     int
}

const cpuPeriodMicroseconds = 100_000

// Create makes the cgroup with its limits.
func (c Cgroup) Create(limits Limits) error {
	quota := strconv.Itoa(limits.CPUs * cpuPeriodMicroseconds)
	memory := strconv.FormatInt(limits.MemoryBytes, 10)
	threads := strconv.Itoa(limits.Threads)
	for _, dir := range c.ownDirs() {
		if err := os.Mkdir(dir, 0o755); err != nil {
			return err
		}
	}
	return errors.Join(
		c.set("memory", setting{"memory.limit_in_bytes", memory}, setting{"memory.max", memory}),
		c.set("cpu", setting{"cpu.cfs_quota_us", quota}, setting{"cpu.max", quota}),
		c.set("pids", setting{"pids.max", threads}, setting{"pids.max", threads}),
	)
}

// SetBackground makes the VMM yield the CPU to the other VMMs, or stop doing so.
func (c Cgroup) SetBackground(background bool) error {
	if background {
		return c.set("cpu", setting{"cpu.shares", "10"}, setting{"cpu.weight", "1"})
	}
	return c.set("cpu", setting{"cpu.shares", "1024"}, setting{"cpu.weight", "100"})
}

type setting struct{ file, value string }

func (c Cgroup) set(controller string, v1, v2 setting) error {
	h, err := c.parent.controlling(controller)
	if err != nil {
		return err
	}
	chosen := v1
	if h.unified {
		chosen = v2
	}
	return writeControl(filepath.Join(c.dir(h), chosen.file), chosen.value)
}

// dir returns the VMM's cgroup in a hierarchy, or the worker's shared one if the hierarchy has no limits or counters.
func (c Cgroup) dir(h hierarchy) string {
	if h.perVMM() {
		return filepath.Join(h.dir, c.name)
	}
	return h.dir
}

func (c Cgroup) ownDirs() []string {
	var dirs []string
	for _, h := range c.parent.hierarchies {
		if h.perVMM() {
			dirs = append(dirs, c.dir(h))
		}
	}
	return dirs
}

// joinLegacy moves only the calling thread into the v1 cgroups. Moving a whole process would wait for an RCU grace
// period.
func (c Cgroup) joinLegacy() error {
	for _, h := range c.parent.hierarchies {
		if !h.unified {
			if err := writeControl(filepath.Join(c.dir(h), "tasks"), "0"); err != nil {
				return err
			}
		}
	}
	return nil
}

// openUnified returns nil on a host without cgroup v2.
func (c Cgroup) openUnified() (*os.File, error) {
	for _, h := range c.parent.hierarchies {
		if h.unified {
			return os.Open(c.dir(h))
		}
	}
	return nil, nil
}

// Remove kills whatever is left in the cgroup and removes it. A missing cgroup is no error.
func (c Cgroup) Remove() error {
	var failures []error
	for _, dir := range c.ownDirs() {
		failures = append(failures, removeCgroupDir(dir))
	}
	return errors.Join(failures...)
}

func removeCgroupDir(dir string) error {
	const timeout = 30 * time.Second
	for deadline := time.Now().Add(timeout); ; time.Sleep(5 * time.Millisecond) {
		err := os.Remove(dir)
		if err == nil || errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if !errors.Is(err, unix.EBUSY) || time.Now().After(deadline) {
			return err
		}
		for _, pid := range membersOf(dir) {
			_ = unix.Kill(pid, unix.SIGKILL) // the next Remove reports any trouble
		}
	}
}

func writeControl(path, value string) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(value)
	return errors.Join(err, file.Close())
}
