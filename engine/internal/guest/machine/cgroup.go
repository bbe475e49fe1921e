package machine

import (
	"bytes"
	"fmt"
	"os"
	"path"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

const (
	cgroupRoot = "/sys/fs/cgroup"
	userCgroup = cgroupRoot + "/user"
	// commandCgroup keeps userCgroup free of processes: only then can a container runtime make cgroups with limits there.
	commandCgroup = userCgroup + "/commands"

	freezerFile = "/cgroup.freeze"
	allFrozen   = "frozen 1"
	freezeLimit = 250 * time.Millisecond

	// agentMemory is what the user's processes must leave to the agent and the kernel.
	agentMemory = 48 << 20
)

// cgroup holds the user's processes. Its limits reserve resources for the agent, and the kernel never picks init for lack of memory.
type cgroup struct {
	folder, commands *os.File
	freezer          *os.File
	frozen           bool
	// neighbours are the other cgroups that freeze stopped.
	neighbours []string
}

func newCgroup() (*cgroup, error) {
	if err := os.MkdirAll(commandCgroup, 0o755); err != nil {
		return nil, err
	}
	if err := limitUsers(); err != nil {
		return nil, err
	}
	folder, err := os.Open(userCgroup)
	if err != nil {
		return nil, err
	}
	commands, err := os.Open(commandCgroup)
	if err != nil {
		return nil, err
	}
	freezer, err := os.OpenFile(userCgroup+freezerFile, os.O_WRONLY, 0)
	return &cgroup{folder: folder, commands: commands, freezer: freezer}, err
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
	memory := max(free-agentMemory, free/2)
	for _, limit := range []struct {
		cgroup, controller, file string
		value                    int64
	}{
		{userCgroup, "memory", "memory.max", memory},
		// Runtimes such as Java's size their heaps by the limit of their own cgroup.
		{commandCgroup, "memory", "memory.max", memory},
		{userCgroup, "pids", "pids.max", min(threads, pids) * 3 / 4},
		// However many the user's processes are, together they weigh as much as one of the agent's threads.
		{userCgroup, "cpu", "cpu.weight", 100},
	} {
		// Another kernel may lack a controller.
		if os.WriteFile(path.Dir(limit.cgroup)+"/cgroup.subtree_control", []byte("+"+limit.controller), 0) != nil {
			continue
		}
		if err := os.WriteFile(limit.cgroup+"/"+limit.file, strconv.AppendInt(nil, limit.value, 10), 0); err != nil {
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

// freeze also freezes the cgroups that root has made beside this one, as Docker does by default.
func (c *cgroup) freeze() error {
	entries, _ := os.ReadDir(cgroupRoot) // root may have unmounted it
	for _, entry := range entries {
		if dir := cgroupRoot + "/" + entry.Name(); entry.IsDir() && dir != userCgroup {
			if state, _ := readText(dir + freezerFile); state == "0" && os.WriteFile(dir+freezerFile, []byte("1"), 0) == nil {
				c.neighbours = append(c.neighbours, dir)
			}
		}
	}
	if _, err := c.freezer.WriteAt([]byte("1"), 0); err != nil {
		return err
	}
	c.frozen = true
	// A process that takes longer is inside the kernel, perhaps waiting for a frozen FUSE server. It stops on its way out.
	deadline := time.Now().Add(freezeLimit)
	_ = c.await(allFrozen, freezeLimit)
	for _, dir := range c.neighbours {
		if folder, err := os.Open(dir); err == nil {
			_ = awaitEvent(folder, allFrozen, time.Until(deadline))
			_ = folder.Close()
		}
	}
	return nil
}

func (c *cgroup) thaw() error {
	for _, dir := range c.neighbours {
		_ = os.WriteFile(dir+freezerFile, []byte("0"), 0) // fails if it is gone
	}
	c.neighbours = nil
	if !c.frozen {
		return nil
	}
	_, err := c.freezer.WriteAt([]byte("0"), 0)
	c.frozen = err != nil
	return err
}

func (c *cgroup) await(event string, limit time.Duration) error {
	return awaitEvent(c.folder, event, limit)
}

// awaitEvent returns once a cgroup's cgroup.events has that line.
func awaitEvent(folder *os.File, event string, limit time.Duration) error {
	events, err := unix.Openat(int(folder.Fd()), "cgroup.events", unix.O_RDONLY|unix.O_CLOEXEC, 0)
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
