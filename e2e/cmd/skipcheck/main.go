// Command skipcheck runs a command that prints the output of `go test -v`, and fails if a test was skipped for a reason
// that is not on a list. .ci/allowed-skips describes the list's format.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"
)

type options struct {
	list, step string
	quiet      bool
	command    []string
}

func main() {
	var opts options
	flag.StringVar(&opts.list, "list", ".ci/allowed-skips", "the file that lists the allowed skips")
	flag.StringVar(&opts.step, "step", "", "the name of this step in the list")
	flag.BoolVar(&opts.quiet, "quiet", false, "print only failures and each package's result, as go test does without -v")
	flag.Parse()
	if opts.command = flag.Args(); opts.step == "" || len(opts.command) == 0 {
		fmt.Fprintln(os.Stderr, "usage: skipcheck [-list FILE] [-quiet] -step NAME COMMAND [ARG...]")
		os.Exit(2)
	}
	if err := run(opts, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "skipcheck:", err)
		os.Exit(1)
	}
}

func run(opts options, stdout io.Writer) error {
	allowed, err := readList(opts.list)
	if err != nil {
		return err
	}
	output := newTestOutput(stdout, opts.quiet)
	command := exec.Command(opts.command[0], opts.command[1:]...)
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, output, os.Stderr
	command.WaitDelay = 10 * time.Second // A process that the command left behind may hold the pipe open.
	if err = command.Run(); errors.Is(err, exec.ErrWaitDelay) {
		err = nil
	}
	output.finish()
	if err == nil && output.results == 0 {
		err = errors.New("the command printed no test's result: run the tests with -v")
	}
	return errors.Join(err, allowed.check(opts.step, output.skips))
}
