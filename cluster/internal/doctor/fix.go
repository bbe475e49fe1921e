package doctor

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"al.essio.dev/pkg/shellescape"

	"example.com/space/cluster/internal/logtail"
	"example.com/space/engine/lib/textfile"
)

// Fix is commands for root to run.
type Fix struct {
	Commands []Command
	tools    []tool // to install, once a distribution has turned them into commands
}

// Command is one step of a Fix.
type Command struct {
	Args []string
	// MayFail marks a preparatory command whose failure is ignored, since the next one often works anyway.
	MayFail bool
}

func run(args ...string) Fix { return Fix{Commands: []Command{{Args: args}}} }

// Empty reports whether there is nothing to run.
func (f Fix) Empty() bool { return len(f.Commands) == 0 }

// String returns a line to paste into a shell.
func (f Fix) String() string {
	var line strings.Builder
	separator := ""
	for _, command := range f.Commands {
		line.WriteString(separator + "sudo " + shellescape.QuoteCommand(command.Args))
		if separator = " && "; command.MayFail {
			separator = "; "
		}
	}
	return line.String()
}

// Apply runs the commands, naming each to progress. It needs root.
func (f Fix) Apply(ctx context.Context, progress func(string)) error {
	for _, command := range f.Commands {
		line := shellescape.QuoteCommand(command.Args)
		progress(line)
		// The shell looks the program up on the PATH given here, where exec would use this process's.
		cmd := exec.CommandContext(ctx, "/bin/sh", append([]string{"-c", `exec "$@"`, "sh"}, command.Args...)...)
		cmd.Env = append(os.Environ(), "PATH="+SystemPath, "DEBIAN_FRONTEND=noninteractive")
		// A package manager that is killed outright leaves its database in need of repair.
		cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGINT) }
		cmd.WaitDelay = time.Minute
		out, err := cmd.CombinedOutput()
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil && !command.MayFail {
			return fmt.Errorf("`%s` failed (%w):\n%sFix that, then run `sudo %[1]s`", line, err, logtail.Last(out, 10))
		}
	}
	return nil
}

// distribution is a family of Linux distributions that share a package manager. It is empty if unknown.
type distribution string

const (
	debian distribution = "debian"
	fedora distribution = "fedora"
	arch   distribution = "arch"
)

func (h Host) distribution() distribution {
	release := h.read("/etc/os-release")
	if release == "" {
		release = h.read("/usr/lib/os-release")
	}
	release = textfile.DecodeAny([]byte(release))
	for _, id := range slices.Concat(field(release, "ID", "="), field(release, "ID_LIKE", "=")) {
		switch strings.Trim(id, `"'`) {
		case "debian", "ubuntu":
			return debian
		case "fedora", "rhel":
			return fedora
		case "arch":
			return arch
		}
	}
	return ""
}

// fix turns the tools that f lacks into commands that install them.
func (d distribution) fix(f Fix) Fix {
	var packages []string
	for _, tool := range f.tools {
		if name := tool.packages[d]; name != "" && !slices.Contains(packages, name) {
			packages = append(packages, name)
		}
	}
	if len(packages) == 0 {
		return Fix{Commands: f.Commands}
	}
	var install []Command
	switch d {
	case debian:
		install = []Command{
			{Args: []string{"apt-get", "update"}, MayFail: true},
			{Args: append([]string{"apt-get", "install", "-y", "--no-install-recommends"}, packages...)},
		}
	case fedora:
		install = []Command{{Args: append([]string{"dnf", "install", "-y"}, packages...)}}
	case arch:
		install = []Command{{Args: append([]string{"pacman", "-S", "--needed", "--noconfirm"}, packages...)}}
	}
	return Fix{Commands: append(install, f.Commands...)}
}
