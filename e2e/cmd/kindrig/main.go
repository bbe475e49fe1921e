// Command kindrig runs a command beside a private Docker daemon that has a Kind node image, and exits with its code.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"example.com/space/e2e/internal/kindrig"
)

// exitFailure is the exit code for a failure of the rig itself, as in env(1).
const exitFailure = 125

func main() {
	kindrig.ServeJanitor()
	code, err := run(os.Args[1:])
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "kindrig:", err)
		code = exitFailure
	}
	os.Exit(code)
}

func run(args []string) (int, error) {
	command := kindrig.Command{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	flags := flag.NewFlagSet("kindrig [flags] -- COMMAND...", flag.ContinueOnError)
	flags.BoolVar(&command.Services, "services", false, "start a registry and an S3 server too, which KINDRIG_* variables describe")
	flags.StringVar(&command.Door, "door", "", "write a script to this `path` that runs further commands in the rig")
	if err := flags.Parse(args); err != nil {
		return 0, err
	}
	if command.Args = flags.Args(); flags.NArg() == 0 {
		return 0, errors.New("no command given; try: kindrig -- bash")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	cache, err := kindrig.DefaultCache()
	if err != nil {
		return 0, err
	}
	rig, err := kindrig.Build(ctx, cache, os.Stderr)
	if err != nil {
		return 0, err
	}
	return rig.Run(ctx, command)
}
