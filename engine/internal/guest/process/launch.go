package process

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"example.com/space/engine"
	"example.com/space/engine/internal/guest/account"
	"example.com/space/engine/internal/guest/builtin"
	"example.com/space/engine/internal/guestapi"
)

// notFoundError is a failure to start that a shell would report as 127. All others are 126.
type notFoundError struct{ error }

// launch is a command with its defaults filled in.
type launch struct {
	engine.CreateCommand
	account account.Account
	program string
}

func (c Config) prepare(command engine.CreateCommand, defaults account.Defaults) (launch, error) {
	user, err := c.Accounts.Lookup(cmp.Or(command.User, defaults.User))
	if err != nil {
		return launch{}, err
	}
	l := launch{CreateCommand: command, account: user}
	l.Env = l.environment()
	l.Cwd = l.directory(defaults.Workdir)
	l.program, err = l.findProgram()
	return l, err
}

func (l launch) environment() map[string]string {
	env := map[string]string{"PATH": guestapi.DefaultPath, "HOME": l.account.Home, "SHELL": l.account.Shell}
	if l.account.Name != "" {
		env["USER"], env["LOGNAME"] = l.account.Name, l.account.Name
	}
	if hostname, err := os.Hostname(); err == nil {
		env["HOSTNAME"] = hostname
	}
	if l.PTY != nil {
		env["TERM"] = "xterm-256color"
	}
	maps.Copy(env, l.Env)
	return env
}

func (l launch) directory(workdir string) string {
	if filepath.IsAbs(l.Cwd) {
		return l.Cwd
	}
	if workdir == "" && l.access(l.account.Home, true) == nil {
		workdir = l.account.Home
	}
	return filepath.Join("/", workdir, l.Cwd)
}

// access judges by the mode whether the user can enter a folder or execute a file. The kernel has the last word.
func (l launch) access(path string, folder bool) error {
	info, err := os.Stat(path)
	if err != nil {
		return errors.Unwrap(err)
	}
	owner := info.Sys().(*syscall.Stat_t)
	switch {
	case folder && !info.IsDir():
		return syscall.ENOTDIR
	case !folder && info.IsDir():
		return syscall.EISDIR
	case !l.account.MayExecute(info.Mode(), owner.Uid, owner.Gid):
		return syscall.EACCES
	}
	return nil
}

func (l launch) absolute(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return l.Cwd + "/" + path
}

// findProgram prefers a file that can run to an earlier one that cannot, as a shell does.
func (l launch) findProgram() (string, error) {
	name := l.Command[0]
	if _, supplied := builtin.Find(name); supplied {
		return builtin.Path, nil
	}
	if strings.Contains(name, "/") {
		return name, nil
	}
	var denied string
	for dir := range strings.SplitSeq(l.Env["PATH"], ":") {
		candidate := filepath.Join(dir, name)
		err := l.access(l.absolute(candidate), false)
		if err == nil {
			return candidate, nil
		}
		if errors.Is(err, fs.ErrPermission) {
			denied = cmp.Or(denied, candidate)
		}
	}
	if denied != "" {
		return denied, nil
	}
	if err := l.checkDirectory(); err != nil {
		return "", err
	}
	if strings.ContainsAny(name, " |;&") {
		return "", notFoundError{fmt.Errorf("%.200q: command not found: no shell reads a command, so pass its words apart, or use sh -c", name)}
	}
	return "", notFoundError{fmt.Errorf("%.200s: command not found in the sandbox's PATH", name)}
}

func (l launch) checkDirectory() error {
	if err := l.access(l.Cwd, true); err != nil {
		return fmt.Errorf("cannot enter the working directory %s: %w", l.Cwd, err)
	}
	return nil
}

func (l launch) attributes(files [3]int, cgroup *os.File) *syscall.ProcAttr {
	attr := &syscall.ProcAttr{
		Dir:   l.Cwd,
		Files: []uintptr{uintptr(files[0]), uintptr(files[1]), uintptr(files[2])},
		Sys:   &syscall.SysProcAttr{Setsid: true, Setctty: l.PTY != nil},
	}
	for _, name := range slices.Sorted(maps.Keys(l.Env)) {
		attr.Env = append(attr.Env, name+"="+l.Env[name])
	}
	// Only root may set groups.
	attr.Sys.Credential = &syscall.Credential{Uid: l.account.UID, Gid: l.account.GID, Groups: l.account.Groups, NoSetGroups: os.Geteuid() != 0}
	if cgroup != nil {
		attr.Sys.UseCgroupFD, attr.Sys.CgroupFD = true, int(cgroup.Fd())
	}
	return attr
}

// explain finds the step behind the bare error number of a failed spawn.
func (l launch) explain(cause error) error {
	if err := l.checkDirectory(); err != nil {
		return err
	}
	access := l.access(l.absolute(l.program), false)
	switch {
	case errors.Is(cause, syscall.ENOENT) && access == nil:
		return notFoundError{fmt.Errorf("%s: its interpreter was not found: check its #! line, also for a Windows line ending, or its loader", l.program)}
	case errors.Is(cause, syscall.ENOENT), errors.Is(cause, syscall.ENOTDIR):
		return notFoundError{fmt.Errorf("%s: %w", l.program, cause)}
	case errors.Is(access, syscall.EISDIR):
		cause = access
	case errors.Is(cause, syscall.ENOEXEC):
		return fmt.Errorf("%s: %w: a script needs a #! line, and a binary must be built for this CPU", l.program, cause)
	case errors.Is(cause, syscall.EAGAIN):
		return fmt.Errorf("%s: the sandbox has too many processes: end some with `space kill`", l.program)
	}
	return fmt.Errorf("%s: %w", l.program, cause)
}

func failedStart(err error) engine.Exit {
	exit := engine.Exit{
		Code: engine.ExitCodeNotExecutable, Status: engine.ExitExited,
		Message: guestapi.Printable(err.Error()), Reason: engine.ReasonOf(err),
	}
	if _, missing := errors.AsType[notFoundError](err); missing {
		exit.Code = engine.ExitCodeNotFound
	}
	return exit
}
