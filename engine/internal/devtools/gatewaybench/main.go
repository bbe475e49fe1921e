// Command gatewaybench compares the gateway with a plain TCP relay and a plain reverse proxy, on loopback and with no
// VM.
// It exits with 1 if it cannot measure, and with 3 if a target is missed.
package main

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"runtime"
	"slices"
	"time"
)

const (
	minRatio    = 0.9
	maxIdleCost = 1 << 20
	idleGates   = 200
)

func main() {
	rounds := flag.Int("rounds", 21, "downloads by each route")
	mebibytes := flag.Int64("mib", 64, "the size of a download, in MiB")
	flag.Parse()
	if *rounds < 1 || *mebibytes < 1 {
		fmt.Fprintln(os.Stderr, "gatewaybench: -rounds and -mib must be at least 1")
		os.Exit(1)
	}
	met, err := run(*rounds, *mebibytes<<20)
	if err != nil {
		fmt.Fprintln(os.Stderr, "gatewaybench:", err)
		os.Exit(1)
	}
	if !met {
		os.Exit(3)
	}
}

func run(rounds int, size int64) (met bool, err error) {
	dir, err := os.MkdirTemp("", "gatewaybench")
	if err != nil {
		return false, err
	}
	defer os.RemoveAll(dir)
	b, err := newBench(dir, size)
	if err != nil {
		return false, err
	}
	cost, err := b.idleCost()
	if err != nil {
		return false, err
	}
	met = cost < maxIdleCost
	fmt.Printf("Medians of %d interleaved downloads of %d MiB. A ratio is the median of the rounds' ratios.\n", rounds, size>>20)
	for _, kind := range []struct {
		name, peer string
		version    int
	}{{"relayed", "TCP relay", relayed}, {"TLS, HTTP/1.1", "reverse proxy", 1}, {"TLS, HTTP/2", "reverse proxy", 2}} {
		routes, err := b.routes(kind.version)
		if err != nil {
			return false, err
		}
		ours, theirs, ratio, err := compare(routes, rounds, size)
		if err != nil {
			return false, fmt.Errorf("%s: %w", kind.name, err)
		}
		fmt.Printf("%-14s gateway %5.0f MiB/s, %-13s %5.0f MiB/s, ratio %.2f, target %.1f: %s\n",
			kind.name, ours, kind.peer, theirs, ratio, minRatio, outcome(ratio >= minRatio))
		met = met && ratio >= minRatio
	}
	fmt.Printf("%-14s %.1f KiB of heap and stacks each, over %d, target under 1 MiB: %s\n", "idle gate", cost/1024,
		idleGates, outcome(cost < maxIdleCost))
	return met, nil
}

func outcome(met bool) string {
	if met {
		return "met"
	}
	return "missed"
}

// compare lets the gateway and its peer take turns at going first. One more round warms both up.
func compare(routes [2]route, rounds int, size int64) (ours, theirs, ratio float64, err error) {
	var speeds [2][]float64
	var ratios []float64
	for round := range rounds + 1 {
		for _, i := range []int{round % 2, 1 - round%2} {
			speed, err := download(routes[i], size)
			if err != nil {
				return 0, 0, 0, err
			}
			speeds[i] = append(speeds[i], speed)
		}
		ratios = append(ratios, speeds[0][round]/speeds[1][round])
	}
	return median(speeds[0][1:]), median(speeds[1][1:]), median(ratios[1:]), nil
}

// download returns MiB a second, on a new connection.
func download(r route, size int64) (float64, error) {
	defer r.transport.CloseIdleConnections()
	start := time.Now()
	reply, err := (&http.Client{Transport: r.transport, Timeout: time.Minute}).Get(r.url)
	if err != nil {
		return 0, err
	}
	defer reply.Body.Close()
	// io.Discard alone would read 8 KiB at a time, and make the client the bottleneck.
	got, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, reply.Body, make([]byte, 256<<10))
	if err == nil && got != size {
		err = fmt.Errorf("got %s with %d bytes of %d", reply.Status, got, size)
	}
	return float64(size>>20) / time.Since(start).Seconds(), err
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// idleCost is the bytes that each further gate holds after it has answered a query.
func (b *bench) idleCost() (float64, error) {
	inUse := func() float64 {
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapInuse + stats.StackInuse)
	}
	before := inUse()
	for range idleGates {
		gate, _, err := b.openGate(false)
		if err != nil {
			return 0, err
		}
		defer gate.Close()
	}
	return (inUse() - before) / idleGates, nil
}
