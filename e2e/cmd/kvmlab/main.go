// Command kvmlab runs a command as root in the KVM lab, and exits with its code.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"example.com/space/e2e/internal/hosttool"
	"example.com/space/e2e/internal/kvmlab"
)

// Exit codes for failures of the lab itself, as in timeout(1).
const (
	exitTimeout = 124
	exitFailure = 125
)

var errTimeout = errors.New("the time given by --timeout has run out")

type options struct {
	config   kvmlab.Config
	packages []string
	command  kvmlab.Command
	timeout  time.Duration
}

func main() {
	opts, err := parse(os.Args[1:])
	code := 0
	if err == nil {
		code, err = run(opts)
	}
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "kvmlab:", err)
		code = exitFailure
		if errors.Is(err, errTimeout) {
			code = exitTimeout
		}
	}
	os.Exit(code)
}

func parse(args []string) (options, error) {
	opts := options{command: kvmlab.Command{Stdout: os.Stdout, Stderr: os.Stderr}}
	flags := flag.NewFlagSet("kvmlab [flags] -- COMMAND...", flag.ContinueOnError)
	flags.Func("share", "copy a host folder to /mnt/NAME, given as `NAME=DIR` (repeatable)", func(value string) error {
		name, dir, ok := strings.Cut(value, "=")
		if !ok {
			return errors.New("want NAME=DIR")
		}
		opts.config.Shares = append(opts.config.Shares, kvmlab.Share{Name: name, Dir: dir})
		return nil
	})
	flags.Func("env", "set `KEY=VALUE` for the command (repeatable)", func(value string) error {
		if strings.Index(value, "=") < 1 {
			return errors.New("want KEY=VALUE")
		}
		opts.command.Env = append(opts.command.Env, value)
		return nil
	})
	flags.Func("package", "install this Debian `package` in the image too (repeatable)", func(value string) error {
		opts.packages = append(opts.packages, value)
		return nil
	})
	flags.StringVar(&opts.command.Dir, "dir", "/root", "the command's working `folder` in the lab")
	flags.BoolVar(&opts.config.Network, "network", false, "give the lab the host's network and CAs, to install packages")
	flags.IntVar(&opts.config.CPUs, "cpus", 0, "CPUs (default 1)")
	flags.IntVar(&opts.config.MemoryMiB, "memory", 0, "memory in `MiB` (default 6144)")
	flags.IntVar(&opts.config.DiskMiB, "disk", 0, "size of the sparse root disk in `MiB` (default 65536)")
	flags.DurationVar(&opts.timeout, "timeout", 20*time.Minute, "limit for everything, building the image included")
	if err := flags.Parse(args); err != nil {
		return opts, err
	}
	if opts.command.Args = flags.Args(); flags.NArg() == 0 {
		return opts, errors.New("no command given; try: kvmlab -- uname -r")
	}
	return opts, opts.config.Validate()
}

func run(opts options) (code int, err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	ctx, cancel := context.WithTimeoutCause(ctx, opts.timeout, errTimeout)
	defer cancel()
	defer func() {
		if cause := context.Cause(ctx); err != nil && cause != nil && !errors.Is(err, cause) {
			err = fmt.Errorf("%w: %w", cause, err)
		}
	}()

	cache, err := hosttool.DefaultCache()
	if err != nil {
		return 0, err
	}
	image, err := kvmlab.Build(ctx, cache, opts.packages, os.Stderr)
	if err != nil {
		return 0, err
	}
	lab, err := kvmlab.New(ctx, image, opts.config)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, lab.Close()) }()
	machine, err := lab.Boot(ctx)
	if err != nil {
		return 0, err
	}
	defer machine.Kill()
	return machine.Run(ctx, opts.command)
}
