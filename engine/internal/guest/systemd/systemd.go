// Package systemd runs an image's systemd. The agent is the VM's first process, so systemd becomes the first of a pid
// namespace, as in a container. Commands start in that namespace too, since systemd answers no process outside it.
package systemd

import (
	"errors"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"example.com/space/engine/internal/guest/builtin"
	"example.com/space/engine/internal/guest/process"
)

const (
	// Launcher is the name under which the agent's program prepares the namespaces, and then becomes systemd.
	Launcher = "space-systemd"
	// Systemctl also serves as reboot, poweroff and halt.
	Systemctl = "/bin/systemctl"

	controlSocket = "/run/systemd/private"
	// bootLimit is how long a unit that hangs can delay the first command. It allows for an emulated guest.
	bootLimit = 90 * time.Second
	stopLimit = 15 * time.Second
	// powerOffSignal is SIGRTMIN+4.
	powerOffSignal = 38
)

// Ending is why systemd has ended by itself.
type Ending int

// The endings.
const (
	Failed Ending = iota
	Rebooted
	PoweredOff
)

// Config is what systemd is started with.
type Config struct {
	Program string
	// Cgroup is a folder, which is made.
	Cgroup string
	// Env is the default variables of services.
	Env    map[string]string
	Reaper *process.Reaper
	// Ended is not called after Stop.
	Ended func(Ending)
}

// Instance is a systemd that has been started. The methods of a nil one do nothing.
type Instance struct {
	pid           int
	booted, ended chan struct{}
	stopping      atomic.Bool
}

// Start returns without waiting for the boot.
func Start(config Config) (*Instance, error) {
	// Mounts must pass both ways, between the commands and the agent, which serves their files.
	err := errors.Join(configure(), writeEnv(config.Env), os.MkdirAll(config.Cgroup, 0o755), unix.Mount("", "/", "", unix.MS_REC|unix.MS_SHARED, ""))
	if err != nil {
		return nil, err
	}
	cgroup, err := os.Open(config.Cgroup)
	if err != nil {
		return nil, err
	}
	defer cgroup.Close()
	child, err := config.Reaper.Spawn(builtin.Path, []string{Launcher, config.Program}, &syscall.ProcAttr{
		Dir: "/", Files: []uintptr{0, 1, 2},
		Sys: &syscall.SysProcAttr{Setsid: true, Cloneflags: unix.CLONE_NEWPID | unix.CLONE_NEWNS, UseCgroupFD: true, CgroupFD: int(cgroup.Fd())},
	})
	if err != nil {
		return nil, err
	}
	i := &Instance{pid: child.PID, booted: make(chan struct{}), ended: make(chan struct{})}
	err = config.Reaper.Join(child.PID)
	go i.awaitBoot(config.Reaper)
	go func() {
		status := <-child.Ended
		config.Reaper.Leave()
		if close(i.ended); !i.stopping.Load() {
			config.Ended(endingOf(status))
		}
	}()
	return i, err
}

// endingOf reads how the kernel reports a reboot(2) in a pid namespace.
func endingOf(status syscall.WaitStatus) Ending {
	switch status.Signal() {
	case syscall.SIGHUP:
		return Rebooted
	case syscall.SIGINT:
		return PoweredOff
	default:
		return Failed
	}
}

// Launch is the main function of Launcher.
func Launch(program string) error {
	err := errors.Join(unix.Mount("", "/proc", "", unix.MS_REC|unix.MS_PRIVATE, ""),
		unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""))
	if err != nil {
		return err
	}
	// With this variable, systemd leaves the devices, the clock and the disks alone.
	return syscall.Exec(program, []string{program, "--show-status=false"}, []string{"container=space"})
}

func (i *Instance) awaitBoot(reaper *process.Reaper) {
	defer close(i.booted)
	limit := time.After(bootLimit)
	for {
		if _, err := os.Stat(controlSocket); err == nil {
			break
		}
		select {
		case <-time.After(10 * time.Millisecond):
		case <-i.ended:
			return
		case <-limit:
			return
		}
	}
	if waiter, err := reaper.Spawn(Systemctl, []string{"systemctl", "is-system-running", "--wait", "--quiet"}, &syscall.ProcAttr{}); err == nil {
		select {
		case <-waiter.Ended:
		case <-limit:
		}
	}
}

// Await returns once the enabled units have started.
func (i *Instance) Await() {
	if i != nil {
		<-i.booted
	}
}

// SetEnv changes the variables of the services that start later.
func (i *Instance) SetEnv(env map[string]string) error {
	if i == nil {
		return nil
	}
	err := writeEnv(env)
	i.signal(unix.SIGHUP) // which means daemon-reload
	return err
}

// Stop stops the services in their order, but waits for only so long.
func (i *Instance) Stop() {
	if i == nil {
		return
	}
	i.stopping.Store(true)
	i.signal(powerOffSignal)
	select {
	case <-i.ended:
	case <-time.After(stopLimit):
	}
}

func (i *Instance) signal(signal unix.Signal) {
	select {
	case <-i.ended:
	default:
		_ = unix.Kill(i.pid, signal) // fails only if it has just ended
	}
}
