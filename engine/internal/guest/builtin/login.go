package builtin

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"

	"example.com/space/engine"
	"example.com/space/engine/internal/guest/account"
	"example.com/space/engine/internal/guestapi"
)

func login(args []string) error {
	shell, err := findShell()
	if err != nil {
		return err
	}
	words, err := shellWords(filepath.Base(shell), args)
	if err != nil {
		return err
	}
	if err := errors.Join(prepareTerminal(), os.Setenv("SHELL", shell)); err != nil {
		return err
	}
	if len(args) == 0 {
		_ = os.Setenv(guestapi.LoginPathEnv, os.Getenv("PATH")) // the name is valid
	}
	goHome()
	return fmt.Errorf("%s: %w", shell, syscall.Exec(shell, words, os.Environ()))
}

// findShell skips a shell that only refuses logins, since the caller can already run commands as the user.
func findShell() (string, error) {
	user, _ := account.Database("/etc").Lookup(strconv.Itoa(os.Getuid()))
	for _, shell := range []string{user.Shell, "/bin/sh", "sh"} {
		name := filepath.Base(shell)
		if path, err := exec.LookPath(shell); err == nil && name != "nologin" && name != "false" {
			return path, nil
		}
	}
	return "", errors.New("the sandbox's image has no shell: run its programs with `space exec`, and copy files with scp or sftp")
}

func shellWords(name string, args []string) ([]string, error) {
	switch {
	case len(args) == 0:
		return []string{"-" + name}, nil
	case len(args) == 1:
		return []string{name, "-c", args[0]}, nil
	case len(args) == 2 && args[0] == engine.LoginQuoted:
		script, err := strconv.Unquote(args[1])
		return []string{name, "-c", script}, err
	default:
		return nil, errors.New("too many arguments: give the shell's command as one")
	}
}
