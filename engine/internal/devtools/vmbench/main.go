// Command vmbench times bare VMs, which gives a lower bound on the cost of a create, a command or a transfer.
// Each line on stdin is a verb, with its number if it takes one. Each is answered with a line of JSON.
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
	"slices"
	"strconv"
	"strings"
	"syscall"
)

type verb string

const (
	// restore N restores N VMs at once, runs true in each, destroys them, and answers with the slowest.
	restore verb = "restore"
	// hold does the same for one VM but keeps it, until release destroys all that are held.
	hold    verb = "hold"
	release verb = "release"
	// execTrue asks the agent of the newest held VM to run true.
	execTrue verb = "exec"
	// These move N MiB over raw TCP. A program in the newest held VM sends one buffer again and again, or reads into
	// one and drops it, or sends a cached file, or writes a new one with no sync.
	fromMemory verb = "from-memory"
	toMemory   verb = "to-memory"
	fromFile   verb = "from-file"
	toFile     verb = "to-file"
)

func main() {
	pool := flag.String("pool", "", "the pool `folder` of a running engine that has made one boot snapshot")
	user := flag.String("user", "", "the template's user")
	workdir := flag.String("workdir", "", "the template's working directory")
	peer := flag.Bool("peer", false, "be the guest's end of raw TCP")
	flag.Parse()
	if *pool == "" && !*peer || flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	var err error
	if *peer {
		err = servePeer()
	} else {
		err = serve(*pool, *user, *workdir)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "vmbench:", err)
		os.Exit(1)
	}
}

func serve(pool, user, workdir string) (err error) {
	from, err := findOrigin(pool)
	if err != nil {
		return err
	}
	from.user, from.workdir = user, workdir
	// A VMM would outlive this program, so a signal has to wait for the teardown.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	var held heldVMs
	defer func() { err = errors.Join(err, held.release()) }()
	requests := make(chan string)
	go func() {
		defer close(requests)
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			requests <- lines.Text()
		}
	}()
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case request, more := <-requests:
			if !more {
				return nil
			}
			taken, err := from.carryOut(ctx, request, &held)
			if err != nil {
				return fmt.Errorf("%s: %w", request, err)
			}
			if err := json.NewEncoder(os.Stdout).Encode(taken); err != nil {
				return err
			}
		}
	}
}

func (o origin) carryOut(ctx context.Context, request string, held *heldVMs) (taken timeline, err error) {
	word, number, _ := strings.Cut(request, " ")
	count, _ := strconv.Atoi(number) // zero is refused where a number is needed
	ctx, cancel := context.WithTimeout(ctx, sampleTimeout)
	defer cancel()
	switch asked := verb(word); {
	case asked == restore && count > 0:
		return o.sampleTogether(ctx, count)
	case asked == hold:
		err = held.hold(ctx, o)
	case asked == release:
		err = held.release()
	case asked != execTrue && (count < 1 || !slices.Contains([]verb{fromMemory, fromFile, toMemory, toFile}, asked)):
		err = errors.New("there is no such request")
	case held.newest == nil:
		err = errors.New("no VM is held: ask for hold first")
	case asked == execTrue:
		taken.Exited, err = held.newest.timeTrue(ctx)
	default:
		taken.Exited, err = held.newest.timeTransfer(ctx, asked, count)
	}
	return taken, err
}
