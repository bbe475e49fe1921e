// Package jail confines VMM processes, and finds them again after the engine restarts.
package jail

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"example.com/space/engine/internal/worker/network"
)

// Cell has the resources that isolate one VMM: its uid, network namespace and cgroup.
type Cell struct {
	// UID is also its group.
	UID     int
	Network *network.Namespace
	Cgroup  Cgroup
}

// Command is a program to start in a Cell, with an empty environment.
type Command struct {
	Path           string
	Args           []string // without the program's name
	Stdin          *os.File // nil for the null device
	Stdout, Stderr *os.File
	// Files become descriptors 3 and up.
	Files []*os.File
	// Filter is an optional seccomp filter, which applies beside the program's own.
	Filter []bpf.Instruction
}

// Root is all that a confined program sees of the host's files.
type Root struct {
	// Tree becomes "/", read-only.
	Tree string
	// Mounts maps an empty folder of Tree to the host's folder that appears there.
	Mounts map[string]string
}

// Start runs the command under root as the cell's user, with no capabilities and in namespaces of its own.
// Its Path is looked up in root. The program installs its own seccomp filter.
func (c Cell) Start(command Command, root Root) (*Process, error) {
	user := &syscall.Credential{Uid: uint32(c.UID), Gid: uint32(c.UID)}
	return c.start(command, user, func() error {
		if err := root.enter(); err != nil {
			return err
		}
		return dropBoundingSet()
	})
}

// StartJailer runs, as root, a program that takes the cell's user and a root folder by itself and then becomes the VMM.
// It starts in the cell's cgroup and network, and in new pid, IPC and UTS namespaces.
func (c Cell) StartJailer(command Command) (*Process, error) {
	return c.start(command, nil, func() error { return nil })
}

// start sets up a thread with the child's confinement, and forks from it. Go cannot run code between fork and exec, and
// a helper program would add its start-up time to every create.
func (c Cell) start(command Command, user *syscall.Credential, confine func() error) (*Process, error) {
	null, err := os.Open(os.DevNull)
	if err != nil {
		return nil, err
	}
	defer null.Close()
	descriptors := []uintptr{cmp.Or(command.Stdin, null).Fd(), command.Stdout.Fd(), command.Stderr.Fd()}
	for _, file := range command.Files {
		descriptors = append(descriptors, file.Fd())
	}
	pid, pidfd := 0, -1
	attributes := &syscall.SysProcAttr{
		Setsid: true, Credential: user, PidFD: &pidfd,
		Cloneflags: unix.CLONE_NEWPID | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS,
	}
	unified, err := c.Cgroup.openUnified()
	if err != nil {
		return nil, err
	}
	if unified != nil {
		defer unified.Close()
		attributes.UseCgroupFD, attributes.CgroupFD = true, int(unified.Fd())
	}
	err = onDisposableThread(c.Cgroup.joinLegacy, c.Network.Enter, confine, forbidNewPrivileges, command.installFilter, func() (err error) {
		argv := append([]string{command.Path}, command.Args...)
		pid, err = syscall.ForkExec(command.Path, argv, &syscall.ProcAttr{Dir: "/", Env: []string{}, Files: descriptors, Sys: attributes})
		return err
	})
	runtime.KeepAlive(command)
	if err != nil {
		return nil, fmt.Errorf("start %s in its jail: %w", filepath.Base(command.Path), err)
	}
	return watchChild(pid, pidfd)
}

// onDisposableThread runs the steps on a thread that ends with them.
func onDisposableThread(steps ...func() error) error {
	result := make(chan error, 1)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == unix.Getpid() {
			// The main thread never ends, and /proc/self describes it. Holding it makes the retry get another.
			defer runtime.UnlockOSThread()
			result <- onDisposableThread(steps...)
			return
		}
		for _, step := range steps {
			if err := step(); err != nil {
				result <- err
				return
			}
		}
		result <- nil
	}()
	return <-result
}

// enter gives the calling thread a mount namespace that holds only r, so that it pins none of the host's mounts.
func (r Root) enter() error {
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return os.NewSyscallError("unshare", err)
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return os.NewSyscallError("make mounts private", err)
	}
	if err := bind(r.Tree, r.Tree, unix.MS_RDONLY|unix.MS_NODEV); err != nil {
		return err
	}
	for inside, source := range r.Mounts {
		if err := bind(source, filepath.Join(r.Tree, inside), unix.MS_NOEXEC); err != nil {
			return err
		}
	}
	if err := unix.Chdir(r.Tree); err != nil {
		return os.NewSyscallError("chdir", err)
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return os.NewSyscallError("pivot_root", err)
	}
	return os.NewSyscallError("detach the old root", unix.Unmount(".", unix.MNT_DETACH))
}

func bind(source, target string, flags uintptr) error {
	err := unix.Mount(source, target, "", unix.MS_BIND, "")
	if err == nil {
		err = unix.Mount("", target, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_NOSUID|flags, "")
	}
	if err != nil {
		return &os.PathError{Op: "bind", Path: source, Err: err}
	}
	return nil
}

func dropBoundingSet() error {
	for capability := uintptr(0); ; capability++ {
		switch err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); err {
		case nil:
		case unix.EINVAL: // past the kernel's last capability
			return nil
		default:
			return os.NewSyscallError("drop capabilities", err)
		}
	}
}

func forbidNewPrivileges() error {
	return os.NewSyscallError("set no_new_privs", unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
}

// installFilter applies to the calling thread, and to what it starts.
func (c Command) installFilter() error {
	assembled, err := bpf.Assemble(c.Filter)
	if err != nil || len(assembled) == 0 {
		return err
	}
	filter := unix.SockFprog{Len: uint16(len(assembled)), Filter: (*unix.SockFilter)(unsafe.Pointer(&assembled[0]))}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&filter))); errno != 0 {
		return os.NewSyscallError("seccomp", errno)
	}
	return nil
}
