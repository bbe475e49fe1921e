package machine

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

const (
	cgroupRoot = "/sys/fs/cgroup"
	userCgroup = cgroupRoot + "/user"

	// agentMemory is what the user's processes must leave to the agent and the kernel.
	agentMemory = 48 << 20
)

// cgroup holds the user's processes. Its limits leave the agent room, and the kernel never picks init for lack of memory.
type cgroup struct {
	folder  *os.File
	freezer *os.File
	frozen  bool
}

func newCgroup() (*cgroup, error) {
	if err := os.Mkdir(userCgroup, 0o755); err != nil {
		return nil, err
	}
	if err := limitUsers(); err != nil {
		return nil, err
	}
	folder, err := os.Open(userCgroup)
	if err != nil {
		return nil, err
	}
	freezer, err := os.OpenFile(userCgroup+"/cgroup.freeze", os.O_WRONLY, 0)
	return &cgroup{folder: folder, freezer: freezer}, err
}

func limitUsers() error {
	var system unix.Sysinfo_t
	if err := unix.Sysinfo(&system); err != nil {
		return err
	}
	free := int64(system.Freeram) * int64(system.Unit)
	threads, err := readKernelNumber("kernel/threads-max")
	if err != nil {
		return err
	}
	pids, err := readKernelNumber("kernel/pid_max")
	if err != nil {
		return err
	}
	for _, limit := range []struct {
		controller, file string
		value            int64
	}{
		{"memory", "memory.max", max(free-agentMemory, free/2)},
		{"pids", "pids.max", min(threads, pids) * 3 / 4},
		// However many the user's processes are, together they weigh as much as one of the agent's threads.
		{"cpu", "cpu.weight", 100},
	} {
		// Another kernel may lack a controller.
		if os.WriteFile(cgroupRoot+"/cgroup.subtree_control", []byte("+"+limit.controller), 0) != nil {
			continue
		}
		if err := os.WriteFile(userCgroup+"/"+limit.file, strconv.AppendInt(nil, limit.value, 10), 0); err != nil {
			return err
		}
	}
	return nil
}

func readKernelNumber(name string) (int64, error) {
	text, err := readText("/proc/sys/" + name)
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(text, 10, 64)
}

func (c *cgroup) freeze(limit time.Duration) error {
	if _, err := c.freezer.WriteAt([]byte("1"), 0); err != nil {
		return err
	}
	c.frozen = true
	if err := c.await("frozen 1", limit); err != nil {
		return errors.Join(err, c.thaw())
	}
	return nil
}

func (c *cgroup) thaw() error {
	if !c.frozen {
		return nil
	}
	_, err := c.freezer.WriteAt([]byte("0"), 0)
	c.frozen = err != nil
	return err
}

// await returns once cgroup.events has that line.
func (c *cgroup) await(event string, limit time.Duration) error {
	events, err := unix.Openat(int(c.folder.Fd()), "cgroup.events", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(events)
	buffer := make([]byte, 256)
	for deadline := time.Now().Add(limit); ; {
		n, err := unix.Pread(events, buffer, 0)
		if err != nil {
			return err
		}
		if bytes.Contains(buffer[:n], []byte(event)) {
			return nil
		}
		left := time.Until(deadline)
		if left <= 0 {
			return fmt.Errorf("a process did not stop within %s", limit)
		}
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(events), Events: unix.POLLPRI}}, int(left.Milliseconds())+1)
	}
}
