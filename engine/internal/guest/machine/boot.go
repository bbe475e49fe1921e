// Package machine is init: it boots the VM, and freezes, activates and shuts it down. Only PID 1 of a guest may use it.
package machine

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"example.com/space/engine/internal/guest/kmod"
	"example.com/space/engine/internal/guest/process"
	"example.com/space/engine/internal/guest/systemd"
	"example.com/space/engine/internal/guestapi"
)

// ModuleLoader is the name that the kernel runs the agent by to load a module.
const ModuleLoader = guestapi.AgentProgram

// Modules is where it finds them.
const Modules kmod.Tree = identityDir + "/modules"

// Machine is a booted VM.
type Machine struct {
	listener  net.Listener
	users     *cgroup
	identity  *identity
	volumes   volumes
	power     chan os.Signal
	reaper    *process.Reaper
	kernelLog *os.File
	env       environment
	// systemdProgram is the one that the root disk has, if any. systemd is set once that has been started.
	systemdProgram string
	systemd        atomic.Pointer[systemd.Instance]
	log            *slog.Logger
	// diskBytes is the size of the root disk, or zero until that is mounted.
	diskBytes int64
	// initramfs is the root that the VM booted with.
	initramfs *os.File

	// What Freeze leaves for Thaw and Activate.
	disksFrozen bool
	outside     []connection
}

// Boot takes the VM to the point where it can serve. It stays in its initramfs until Activate, so that a VM can be saved
// or kept waiting before it has a disk.
func Boot(log *slog.Logger, reaper *process.Reaper) (*Machine, error) {
	if os.Getpid() != 1 {
		return nil, errors.New("this program is the init of a sandbox's VM, and runs nowhere else: start a sandbox with `space run`")
	}
	surviveSignals()
	m := &Machine{volumes: volumes{}, power: listenForPower(), log: log, reaper: reaper}
	err := m.run([]step{
		{name: "load the boot modules", run: loadBootModules},
		{name: "open the initramfs", run: func() (err error) { m.initramfs, err = os.Open("/"); return err }},
		{name: "mount the kernel's filesystems", run: mountSystem},
		{name: "mount the kernel's modules", run: mountModules, optional: true},
		{name: "open the kernel's log", run: m.openKernelLog, optional: true},
		{name: "report free pages", run: reportFreePages, optional: true},
		{name: "set limits", run: setLimits, optional: true},
		{name: "calm the runtime's monitor", run: calmMonitor, optional: true},
		{name: "make the user's cgroup", run: func() (err error) { m.users, err = newCgroup(); return err }},
		{name: "prepare the identity", run: func() (err error) { m.identity, err = newIdentity(); return err }},
		{name: "set up the network", run: func() (err error) { m.listener, err = setUpNetwork(); return err }},
	})
	collectOnlyOnGrowth()
	return m, err
}

type step struct {
	name string
	run  func() error
	// A sandbox is usable even if an optional step fails.
	optional bool
}

func (m *Machine) run(steps []step) error {
	for _, step := range steps {
		if err := step.run(); err != nil && step.optional {
			m.log.Warn("could not "+step.name, "error", err)
		} else if err != nil {
			return fmt.Errorf("%s: %w", step.name, err)
		}
	}
	return nil
}

// Listener accepts the worker's connections.
func (m *Machine) Listener() net.Listener { return m.listener }

// ProcessConfig is how commands are started.
func (m *Machine) ProcessConfig() process.Config {
	return process.Config{
		Reaper: m.reaper, Accounts: "/etc", Cgroup: m.users.commands, KernelLog: m.kernelLog,
		AwaitBoot: func() { m.systemd.Load().Await() },
	}
}

func (m *Machine) openKernelLog() (err error) {
	if m.kernelLog, err = os.OpenFile("/dev/kmsg", os.O_RDONLY|unix.O_NONBLOCK, 0); err == nil {
		_, err = m.kernelLog.Seek(0, io.SeekEnd)
	}
	return err
}

// surviveSignals keeps `kill 1` from ending init, and so the kernel. They are caught, since children would inherit an ignored one.
func surviveSignals() {
	signal.Notify(make(chan os.Signal, 1), unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGABRT, unix.SIGPIPE,
		unix.SIGILL, unix.SIGTRAP, unix.SIGSYS, unix.SIGSTKFLT, unix.SIGBUS, unix.SIGFPE, unix.SIGSEGV)
}

func loadBootModules() error {
	dir := "/" + guestapi.BootModulesDir
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		if err := kmod.Insert(filepath.Join(dir, entry.Name())); err != nil {
			return err
		}
	}
	return os.RemoveAll(dir)
}

// setLimits sets what the user's processes inherit.
func setLimits() error {
	const lockedBytes = 64 << 20
	return errors.Join(
		// Some programs loop over every descriptor up to the soft limit.
		unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 1 << 16, Max: 1 << 20}),
		unix.Setrlimit(unix.RLIMIT_MEMLOCK, &unix.Rlimit{Cur: lockedBytes, Max: lockedBytes}),
		setKernel("fs/file-max", "2097152"),
		setKernel("fs/inotify/max_user_watches", "524288"),
		setKernel("fs/inotify/max_user_instances", "1024"),
	)
}

func setKernel(name, value string) error { return os.WriteFile("/proc/sys/"+name, []byte(value), 0) }

func readText(path string) (string, error) {
	content, err := os.ReadFile(path)
	return strings.TrimSpace(string(content)), err
}
