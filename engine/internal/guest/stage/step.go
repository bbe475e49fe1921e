package stage

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	securejoin "github.com/cyphar/filepath-securejoin"
	"golang.org/x/sys/unix"

	"example.com/space/engine/internal/guest/ext4"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/internal/tree"
)

// step is what lasts for one RUN.
type step struct {
	// undo is run from its end.
	undo        []func() error
	memoryKills int
	caches      []string
}

// BeginStep makes the step's working directory, and mounts what programs expect of a running system.
func (s *Stage) BeginStep(workdir, owner string, insecure bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.step.memoryKills = s.processes.MemoryKills()
	if err := tree.MakeDir(root, workdir, owner); err != nil {
		return err
	}
	if err := os.MkdirAll(scratchDir, 0o700); err != nil {
		return err
	}
	const plain = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC
	sysFlags, dev := uintptr(plain|unix.MS_RDONLY), mount{source: "tmpfs", target: "/dev", kind: "tmpfs", flags: unix.MS_NOSUID, options: "mode=0755"}
	if insecure {
		sysFlags, dev = plain, mount{source: "/dev", target: "/dev", flags: unix.MS_BIND}
	}
	for _, m := range []mount{
		{source: "proc", target: "/proc", kind: "proc", flags: plain},
		{source: "sysfs", target: "/sys", kind: "sysfs", flags: sysFlags},
		{source: "cgroup2", target: "/sys/fs/cgroup", kind: "cgroup2", flags: sysFlags},
		dev,
		{source: "devpts", target: "/dev/pts", kind: "devpts", flags: unix.MS_NOSUID | unix.MS_NOEXEC, options: "gid=5,mode=0620,ptmxmode=0666"},
		{source: "shm", target: "/dev/shm", kind: "tmpfs", flags: plain, options: "mode=1777"},
	} {
		if err := s.step.mount(m); err != nil {
			return err
		}
	}
	if !insecure {
		if err := makeDevices(); err != nil {
			return err
		}
	}
	return errors.Join(s.step.lend("/etc/resolv.conf"), s.step.lend("/etc/hosts"))
}

// makeDevices makes those that a container has. The VM's drives are not among them.
func makeDevices() error {
	dev, err := securejoin.SecureJoin(root, "/dev")
	failures := []error{err}
	for name, number := range map[string]uint64{
		"null": unix.Mkdev(1, 3), "zero": unix.Mkdev(1, 5), "full": unix.Mkdev(1, 7),
		"random": unix.Mkdev(1, 8), "urandom": unix.Mkdev(1, 9), "tty": unix.Mkdev(5, 0),
	} {
		node := filepath.Join(dev, name)
		failures = append(failures, unix.Mknod(node, unix.S_IFCHR, int(number)), os.Chmod(node, 0o666))
	}
	for name, target := range map[string]string{
		"ptmx": "pts/ptmx", "fd": "/proc/self/fd", "stdin": "/proc/self/fd/0", "stdout": "/proc/self/fd/1", "stderr": "/proc/self/fd/2",
	} {
		failures = append(failures, os.Symlink(target, filepath.Join(dev, name)))
	}
	return errors.Join(failures...)
}

// EndStep kills every process, and leaves the stage with only what they wrote to it.
func (s *Stage) EndStep() (guestapi.Shortages, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	failures := []error{s.processes.KillAll()}
	short := guestapi.Shortages{
		Memory: s.processes.MemoryKills() > s.step.memoryKills,
		Disk:   ext4.NearlyFull(root) || ext4.NearlyFull("/"),
		Cache:  slices.ContainsFunc(s.step.caches, ext4.NearlyFull),
	}
	for _, undo := range slices.Backward(s.step.undo) {
		failures = append(failures, undo())
	}
	s.step = step{}
	return short, errors.Join(append(failures, os.RemoveAll(scratchDir))...)
}

// lend shows a copy of one of the VM's own files at the same path.
func (s *step) lend(file string) error {
	content, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	lent := filepath.Join(scratchDir, filepath.Base(file))
	if err := os.WriteFile(lent, content, 0o644); err != nil {
		return err
	}
	return s.bind(lent, file, false)
}

// mount has its target inside the stage.
type mount struct {
	source, target, kind, options string
	flags                         uintptr
	// onFile is set if the mount point is a file.
	onFile bool
}

func (s *step) bind(source, target string, readOnly bool) error {
	info, err := os.Stat(source)
	if err != nil {
		return err
	}
	m := mount{source: source, target: target, flags: unix.MS_BIND, onFile: !info.IsDir()}
	if readOnly {
		m.flags |= unix.MS_RDONLY
	}
	return s.mount(m)
}

func (s *step) mount(m mount) error {
	point, err := securejoin.SecureJoin(root, m.target)
	if err != nil {
		return err
	}
	if point == root {
		return errors.New("nothing can be mounted on the image's root: give a target below it")
	}
	if err := s.makePoint(point, m.onFile); err != nil {
		return err
	}
	if err := s.attach(m, point); err != nil {
		return err
	}
	// A new bind ignores the flag.
	if readOnlyBind := uintptr(unix.MS_BIND | unix.MS_RDONLY); m.flags&readOnlyBind == readOnlyBind {
		return os.NewSyscallError("remount", unix.Mount("", point, "", unix.MS_REMOUNT|readOnlyBind, ""))
	}
	return nil
}

// attach holds on to the mount, since the command may rename a folder above it.
func (s *step) attach(m mount, point string) error {
	if err := unix.Mount(m.source, point, m.kind, m.flags, m.options); err != nil {
		return &fs.PathError{Op: "mount", Path: point, Err: err}
	}
	handle, err := unix.Open(point, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return errors.Join(err, unix.Unmount(point, unix.MNT_DETACH))
	}
	s.undo = append(s.undo, func() error {
		defer unix.Close(handle)
		for {
			// It takes one call for each mount that the command stacked on top, and then the handle is no mount any more.
			if err := unix.Unmount("/proc/self/fd/"+strconv.Itoa(handle), unix.MNT_DETACH); errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENOENT) {
				return nil
			} else if err != nil {
				return &fs.PathError{Op: "unmount", Path: point, Err: err}
			}
		}
	})
	return nil
}

// makePoint makes what is missing of a path without links, and has it removed again unless the command uses it.
func (s *step) makePoint(path string, file bool) error {
	info, err := os.Lstat(path)
	switch {
	case err == nil && info.IsDir() && file:
		return fmt.Errorf("%s is a folder in the image, and cannot show a file: give another target", path)
	case err == nil && !info.IsDir() && !file:
		return fmt.Errorf("%s is a file in the image, where a folder is needed: give another target", path)
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	if err := s.makePoint(filepath.Dir(path), false); err != nil {
		return err
	}
	if file {
		err = os.WriteFile(path, nil, 0o644)
	} else {
		err = os.Mkdir(path, 0o755)
	}
	if err == nil {
		s.undo = append(s.undo, func() error { _ = os.Remove(path); return nil }) // a folder that was filled stays
	}
	return err
}
