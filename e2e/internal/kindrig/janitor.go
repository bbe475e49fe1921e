package kindrig

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const janitorVariable = "KINDRIG_JANITOR"

// janitor is a process that removes a session once every copy of the lifeline is closed.
type janitor struct {
	cmd        *exec.Cmd
	lifeline   *os.File
	complaints bytes.Buffer
}

func startJanitor(s session) (*janitor, error) {
	described, err := json.Marshal(s)
	if err != nil {
		return nil, err
	}
	watched, lifeline, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer watched.Close()
	j := &janitor{cmd: exec.Command("/proc/self/exe"), lifeline: lifeline}
	j.cmd.Env = []string{janitorVariable + "=" + string(described)}
	j.cmd.Stdin, j.cmd.Stderr, j.cmd.SysProcAttr = watched, &j.complaints, &syscall.SysProcAttr{Setsid: true}
	return j, j.cmd.Start()
}

func (j *janitor) wait() error {
	_ = j.lifeline.Close() // it is closed already if the rig started
	if err := j.cmd.Wait(); err != nil {
		return fmt.Errorf("clean up: %w\n%s", err, &j.complaints)
	}
	return nil
}

// ServeJanitor must come first in a program that uses Run. If the process is a janitor, it does that work and exits.
func ServeJanitor() {
	described := os.Getenv(janitorVariable)
	if described == "" {
		return
	}
	var s session
	err := json.Unmarshal([]byte(described), &s)
	if err == nil {
		_, _ = io.Copy(io.Discard, os.Stdin)
		err = s.remove()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// remove does not unmount anything: the mounts end with the last process.
func (s session) remove() error {
	deadline := time.Now().Add(2 * time.Minute)
	for err := s.removeCgroups(); err != nil; err = s.removeCgroups() {
		if time.Now().After(deadline) {
			return err
		}
		time.Sleep(50 * time.Millisecond)
	}
	if s.Door != "" {
		_ = os.Remove(s.Door) // not written if the rig did not start
	}
	return errors.Join(detachLoops(s.State, s.Temp), os.RemoveAll(s.State), os.RemoveAll(s.Temp))
}

func (s session) removeCgroups() (err error) {
	var dirs []string
	for _, root := range s.Cgroups {
		_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				dirs = append(dirs, path)
			}
			return nil
		})
	}
	for _, dir := range slices.Backward(dirs) {
		if failure := unix.Rmdir(dir); failure != nil && !errors.Is(failure, fs.ErrNotExist) {
			err = fmt.Errorf("remove the cgroup %s: %w", dir, failure)
			killMembers(dir)
		}
	}
	return err
}

func killMembers(cgroup string) {
	members, _ := os.ReadFile(filepath.Join(cgroup, "cgroup.procs"))
	for member := range strings.FieldsSeq(string(members)) {
		if pid, _ := strconv.Atoi(member); pid > 0 {
			_ = unix.Kill(pid, unix.SIGKILL)
		}
	}
	// The processes of a paused container die only once they are thawed.
	_ = os.WriteFile(filepath.Join(cgroup, "freezer.state"), []byte("THAWED"), 0o644)
}

type fileID struct{ device, inode uint64 }

// detachLoops frees the loop devices of files in the folders. It matches by inode, since the recorded paths are those
// inside a container.
func detachLoops(folders ...string) (err error) {
	attached, _ := filepath.Glob("/sys/block/loop*/loop") // the pattern is well formed
	if len(attached) == 0 {
		return nil
	}
	ours := map[fileID]bool{}
	for _, folder := range folders {
		_ = filepath.WalkDir(folder, func(path string, _ fs.DirEntry, _ error) error {
			var stat unix.Stat_t
			if unix.Lstat(path, &stat) == nil {
				ours[fileID{stat.Dev, stat.Ino}] = true
			}
			return nil
		})
	}
	for _, path := range attached {
		device, failure := os.Open("/dev/" + filepath.Base(filepath.Dir(path)))
		if failure != nil {
			continue // it went meanwhile
		}
		if info, failure := unix.IoctlLoopGetStatus64(int(device.Fd())); failure == nil && ours[fileID{info.Device, info.Inode}] {
			if failure := unix.IoctlSetInt(int(device.Fd()), unix.LOOP_CLR_FD, 0); failure != nil && !errors.Is(failure, unix.ENXIO) {
				err = fmt.Errorf("detach %s: %w", device.Name(), failure)
			}
		}
		_ = device.Close()
	}
	return err
}
