// Package daemon is the entry point of spaced, the engine. It is not offered to other programs.
package daemon

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"example.com/space/engine"
	"example.com/space/engine/internal/logfile"
)

const usage = `spaced is the engine of space. "space up" runs it for you.

  spaced serve --data-dir DIR --runtime-dir DIR --vmm firecracker|qemu [--emulated]
               [--api-addr HOST:PORT] [--data-plane-addr HOST:PORT] [--e2b-addr HOST:PORT]
               [--any-port] [--memory-budget-mib N]
  spaced clean --data-dir DIR [--purge]
  spaced version

In a cluster, each pod runs one role. "space manifests" shows their environment.

  spaced api [--mode kind|kubernetes] | dataplane | controller
  spaced worker --node NAME --address IP --controller HOST:PORT --data-dir DIR [--vmm auto|firecracker|qemu]
  spaced drainer --node NAME --namespace NAME --controller HOST:PORT
`

var errUsage = errors.New("bad usage")

// Main runs spaced with the arguments that follow the program's name, and returns its exit code.
func Main(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	switch err := run(ctx, args); {
	case err == nil:
		return 0
	case errors.Is(err, flag.ErrHelp):
		fmt.Print(usage)
		return 0
	case errors.Is(err, errUsage):
		fmt.Fprintf(os.Stderr, "spaced: %v\n\n%s", err, usage)
		return 2
	default:
		fmt.Fprintf(os.Stderr, "spaced: %v\n", err)
		return 1
	}
}

func run(ctx context.Context, args []string) error {
	if len(args) == 0 {
		return fmt.Errorf("%w: name a command", errUsage)
	}
	switch args[0] {
	case "serve":
		options, err := parseServe(args[1:])
		if err != nil {
			return err
		}
		return serve(ctx, options, slog.New(slog.NewTextHandler(logfile.Bounded(os.Stderr, logfile.MaxBytes), nil)))
	case "api":
		return runAPI(ctx, args[1:])
	case "dataplane":
		return runDataPlane(ctx, args[1:])
	case "controller":
		return runController(ctx, args[1:])
	case "worker":
		return runWorker(ctx, args[1:])
	case "drainer":
		return runDrainer(ctx, args[1:])
	case "clean":
		flags := flag.NewFlagSet("clean", flag.ContinueOnError)
		purge := flags.Bool("purge", false, "")
		dir, err := parseFlags(flags, args[1:])
		if err != nil {
			return err
		}
		return clean(ctx, dir, *purge)
	case "version", "--version":
		fmt.Println(engine.Version())
		return nil
	case "help", "--help", "-h":
		return flag.ErrHelp
	default:
		return fmt.Errorf("%w: %q is not a command", errUsage, args[0])
	}
}

type serveOptions struct {
	dir                    dataDir
	runtimeDir             string
	vmm                    engine.VMMName
	emulated               bool
	apiAddr, dataPlaneAddr string
	e2bAddr                string
	anyPort                bool
	memoryBudgetMiB        int
}

func parseServe(args []string) (o serveOptions, err error) {
	flags := flag.NewFlagSet("serve", flag.ContinueOnError)
	flags.StringVar(&o.runtimeDir, "runtime-dir", "", "")
	flags.StringVar((*string)(&o.vmm), "vmm", "", "")
	flags.BoolVar(&o.emulated, "emulated", false, "")
	flags.StringVar(&o.apiAddr, "api-addr", "127.0.0.1:7410", "")
	flags.StringVar(&o.dataPlaneAddr, "data-plane-addr", "127.0.0.1:7411", "")
	flags.StringVar(&o.e2bAddr, "e2b-addr", "", "")
	flags.BoolVar(&o.anyPort, "any-port", false, "")
	flags.IntVar(&o.memoryBudgetMiB, "memory-budget-mib", 0, "")
	switch o.dir, err = parseFlags(flags, args); {
	case err != nil:
	case o.runtimeDir == "":
		err = fmt.Errorf("%w: --runtime-dir is missing", errUsage)
	case o.memoryBudgetMiB < 0:
		err = fmt.Errorf("%w: --memory-budget-mib cannot be negative", errUsage)
	case o.vmm != engine.VMMFirecracker && o.vmm != engine.VMMQEMU:
		err = fmt.Errorf("%w: --vmm must be firecracker or qemu", errUsage)
	default:
		o.runtimeDir, err = filepath.Abs(o.runtimeDir)
	}
	return o, err
}

func parseOnlyFlags(flags *flag.FlagSet, args []string) error {
	flags.SetOutput(io.Discard)
	switch err := flags.Parse(args); {
	case err != nil:
		return fmt.Errorf("%w: %w", errUsage, err)
	case flags.NArg() > 0:
		return fmt.Errorf("%w: unexpected argument %q", errUsage, flags.Arg(0))
	}
	return nil
}

// parseFlags adds --data-dir, which the commands of direct mode need.
func parseFlags(flags *flag.FlagSet, args []string) (dataDir, error) {
	dir := flags.String("data-dir", "", "")
	if err := parseOnlyFlags(flags, args); err != nil {
		return "", err
	}
	if *dir == "" {
		return "", fmt.Errorf("%w: --data-dir is missing", errUsage)
	}
	absolute, err := filepath.Abs(*dir)
	return dataDir(absolute), err
}
