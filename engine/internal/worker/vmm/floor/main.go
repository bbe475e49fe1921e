// Command floor times the bare VMM's restore and first command, which is the least that a create could cost.
// Each line on stdin is a number of VMs. It restores them all at once, destroys them, and then prints the slowest as JSON.
//
// It restores the very snapshot that an engine made, on that engine's VMM, kernel, agent and filesystem. The network
// namespace, its taps and the VM's folder are made before the clock starts. There is no store, API, record or cgroup.
//
// The drivers cannot start a VMM unconfined, so this much of the jail is timed: the hard links, the mount, pid, IPC
// and UTS namespaces, the change of root and user, and the VMM's seccomp filter. For Firecracker that is its jailer.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"syscall"
)

func main() {
	pool := flag.String("pool", "", "the pool `folder` of a running engine that has made one shape")
	user := flag.String("user", "", "the template's user")
	workdir := flag.String("workdir", "", "the template's working directory")
	flag.Parse()
	if *pool == "" || flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	if err := serve(*pool, *user, *workdir); err != nil {
		fmt.Fprintln(os.Stderr, "floor:", err)
		os.Exit(1)
	}
}

func serve(pool, user, workdir string) error {
	from, err := findOrigin(pool)
	if err != nil {
		return err
	}
	from.user, from.workdir = user, workdir
	requests := bufio.NewScanner(os.Stdin)
	for requests.Scan() {
		count, err := strconv.Atoi(requests.Text())
		if err != nil || count < 1 {
			return fmt.Errorf("%q is not a number of VMs", requests.Text())
		}
		// A VMM would outlive this program, so a signal has to wait for the sample's teardown.
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
		taken, err := from.sampleTogether(ctx, count)
		err = errors.Join(err, context.Cause(ctx))
		stop()
		if err != nil {
			return err
		}
		if err := json.NewEncoder(os.Stdout).Encode(taken); err != nil {
			return err
		}
	}
	return requests.Err()
}
