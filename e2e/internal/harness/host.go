package harness

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/moby/sys/mountinfo"
)

var machinePattern = regexp.MustCompile(`"machine":\s*"([^"]+)"`)

// Host inspects an engine in direct mode through the host's kernel. It ignores the resources of other homes.
type Host struct {
	t    testing.TB
	home string
}

// Host skips the test unless it runs as root, who alone can see into the engine's folder and signal its processes.
func (e *Engine) Host(t testing.TB) Host {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("needs root, to look at the engine's processes")
	}
	return Host{t, e.Home}
}

// Direct skips the test unless engines run in direct mode.
func Direct(t testing.TB) {
	t.Helper()
	if InKind() {
		t.Skip("needs direct mode")
	}
}

func (h Host) dataDir() string   { return filepath.Join(h.home, "engine") }
func (h Host) workerDir() string { return filepath.Join(h.dataDir(), "worker") }

func (h Host) read(path ...string) string {
	h.t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	Check(h.t, err)
	return string(data)
}

func (h Host) cgroup() string {
	sum := sha256.Sum256([]byte(h.workerDir()))
	return fmt.Sprintf("space-%x", sum[:6])
}

// EnginePID is the pid of spaced.
func (h Host) EnginePID() int {
	h.t.Helper()
	return Decode[struct{ PID int }](h.t, h.read(h.dataDir(), "endpoints.json")).PID
}

// Descriptors counts the engine's open files and sockets.
func (h Host) Descriptors() int {
	h.t.Helper()
	return len(glob(fmt.Sprintf("/proc/%d/fd/*", h.EnginePID())))
}

// VMM is the pid of a sandbox's VMM.
func (h Host) VMM(s Sandbox) int {
	h.t.Helper()
	return vmmOf(h.t, h.read(h.workerDir(), "pool", "sandboxes", s.ID, "sandbox.json"), h.cgroup())
}

// vmmOf finds the one process of the machine that a worker's record of a sandbox names.
func vmmOf(t testing.TB, record, parentCgroup string) int {
	t.Helper()
	machine := machinePattern.FindStringSubmatch(record)
	if machine == nil {
		t.Fatalf("there is no machine in %s", record)
	}
	pids := processesWith("cgroup", parentCgroup+"/"+machine[1])
	if len(pids) != 1 {
		t.Fatalf("the machine %s has the processes %v, want one", machine[1], pids)
	}
	return pids[0]
}

// Signal signals one of this home's processes.
func (h Host) Signal(pid int, signal syscall.Signal) {
	h.t.Helper()
	if !slices.Contains(h.Processes(), pid) {
		h.t.Fatalf("process %d is not of %s", pid, h.home)
	}
	Check(h.t, syscall.Kill(pid, signal))
}

// Kill sends SIGKILL to one of this home's processes, and waits for its end.
func (h Host) Kill(pid int) {
	h.t.Helper()
	h.Signal(pid, syscall.SIGKILL)
	Eventually(h.t, "the process is gone", func() bool { return !slices.Contains(h.Processes(), pid) })
}

// CrashEngine kills the engine and starts it again on its ports, as a service manager would, with none of the checks of
// `space up`.
func (h Host) CrashEngine() *Process {
	h.t.Helper()
	pid := h.EnginePID()
	args := strings.Split(strings.TrimSuffix(h.read("/proc", strconv.Itoa(pid), "cmdline"), "\x00"), "\x00")
	endpoints := Decode[map[string]any](h.t, h.read(h.dataDir(), "endpoints.json"))
	for flag, key := range map[string]string{"--api-addr": "api_url", "--data-plane-addr": "data_plane_url"} {
		args = append(args, flag, strings.TrimPrefix(fmt.Sprint(endpoints[key]), "http://"))
	}
	h.Kill(pid)
	next := Start(h.t, exec.Command(args[0], args[1:]...))
	Eventually(h.t, "the next engine serves", func() bool {
		published, _ := os.ReadFile(filepath.Join(h.dataDir(), "endpoints.json")) // it is being replaced
		var serving struct{ PID int }
		return next.ended() || json.Unmarshal(published, &serving) == nil && serving.PID == next.cmd.Process.Pid
	})
	return next
}

// Processes lists the engine and its VMMs.
func (h Host) Processes() []int {
	return append(processesWith("cmdline", h.dataDir()), VMMs(h.home)...)
}

// VMMs lists the processes in the cgroups of a home in direct mode.
func VMMs(home string) []int { return processesWith("cgroup", Host{home: home}.cgroup()) }

// processesWith lists the live user processes whose file in /proc has the text.
func processesWith(file, text string) (pids []int) {
	for _, path := range filesWith("/proc/[0-9]*/"+file, text) {
		dir := filepath.Dir(path)
		if _, err := os.Readlink(dir + "/exe"); err == nil {
			pid, _ := strconv.Atoi(filepath.Base(dir))
			pids = append(pids, pid)
		}
	}
	return pids
}

func filesWith(pattern, text string) []string {
	return slices.DeleteFunc(glob(pattern), func(path string) bool {
		data, _ := os.ReadFile(path) // these files come and go
		return !strings.Contains(string(data), text)
	})
}

func glob(pattern string) []string {
	paths, _ := filepath.Glob(pattern) // the patterns are well formed
	return paths
}

// Namespace names a process's namespace of that kind, such as "net".
func (h Host) Namespace(pid int, kind string) string {
	h.t.Helper()
	name, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/%s", pid, kind))
	Check(h.t, err)
	return name
}

// Status is a process's /proc/PID/status.
func (h Host) Status(pid int) string {
	h.t.Helper()
	return h.read("/proc", strconv.Itoa(pid), "status")
}

// Holdings lists the home's processes, mounts, loop devices and cgroups. A namespace lasts only through one of these.
func (h Host) Holdings() (held []string) {
	h.t.Helper()
	for _, pid := range h.Processes() {
		held = append(held, fmt.Sprint("process ", pid))
	}
	mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(h.home))
	Check(h.t, err)
	for _, mount := range mounts {
		held = append(held, "mount "+mount.Mountpoint)
	}
	return slices.Concat(held, filesWith("/sys/block/loop*/loop/backing_file", h.home),
		glob("/sys/fs/cgroup/"+h.cgroup()), glob("/sys/fs/cgroup/*/"+h.cgroup()))
}

// AwaitRelease waits until the home holds nothing.
func (h Host) AwaitRelease() {
	h.t.Helper()
	AwaitNone(h.t, h.Holdings)
}
