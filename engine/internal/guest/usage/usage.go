// Package usage samples the machine's CPUs, memory and root disk.
package usage

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"example.com/space/engine/internal/guestapi"
)

// firstInterval is what the first sample's CPU figure covers.
const firstInterval = 250 * time.Millisecond

// Recorder keeps the latest samples. Its zero value is ready, and does nothing until it is asked.
type Recorder struct {
	mu      sync.Mutex
	cpu     ticks
	samples []guestapi.Usage
}

// Samples returns at least one sample, oldest first. The first call starts the recording, which never ends.
func (r *Recorder) Samples() (samples []guestapi.Usage, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.samples) == 0 {
		if r.cpu, err = readTicks(); err != nil {
			return nil, err
		}
		time.Sleep(firstInterval)
		if err := r.sample(); err != nil {
			return nil, err
		}
		go r.record()
	}
	return slices.Clone(r.samples), nil
}

func (r *Recorder) record() {
	for range time.Tick(guestapi.UsageInterval) {
		r.mu.Lock()
		_ = r.sample() // A failure leaves a gap.
		r.mu.Unlock()
	}
}

func (r *Recorder) sample() error {
	var disk unix.Statfs_t
	cpu, cpuErr := readTicks()
	meminfo, memoryErr := os.ReadFile("/proc/meminfo")
	if err := errors.Join(cpuErr, memoryErr, unix.Statfs("/", &disk)); err != nil {
		return fmt.Errorf("sample the sandbox's usage: %w", err)
	}
	memory := parseMeminfo(string(meminfo))
	r.samples = append(r.samples, guestapi.Usage{
		Time: time.Now(), CPUPercent: cpu.percentSince(r.cpu),
		MemoryTotal: memory["MemTotal"], MemoryUsed: memory["MemTotal"] - memory["MemAvailable"], MemoryCached: memory["Cached"],
		DiskTotal: int64(disk.Blocks) * disk.Bsize, DiskUsed: int64(disk.Blocks-disk.Bfree) * disk.Bsize,
	})
	r.cpu, r.samples = cpu, r.samples[max(0, len(r.samples)-guestapi.MaxUsageSamples):]
	return nil
}

// ticks is the time of all CPUs since the boot.
type ticks struct{ busy, total int64 }

func readTicks() (ticks, error) {
	stat, err := os.ReadFile("/proc/stat")
	if err != nil {
		return ticks{}, err
	}
	return parseTicks(string(stat))
}

func parseTicks(stat string) (ticks, error) {
	var user, nice, system, idle, iowait, irq, softirq, steal int64
	_, err := fmt.Sscanf(stat, "cpu %d %d %d %d %d %d %d %d", &user, &nice, &system, &idle, &iowait, &irq, &softirq, &steal)
	busy := user + nice + system + irq + softirq
	return ticks{busy: busy, total: busy + idle + iowait + steal}, err
}

// percentSince is clamped, since the kernel's count of iowait can fall.
func (t ticks) percentSince(earlier ticks) float64 {
	share := float64(t.busy-earlier.busy) / float64(max(t.total-earlier.total, 1))
	return math.Round(min(max(share, 0), 1)*10000) / 100
}

func parseMeminfo(text string) map[string]int64 {
	sizes := map[string]int64{}
	for line := range strings.Lines(text) {
		name, size, _ := strings.Cut(line, ":")
		if kib, err := strconv.ParseInt(strings.Trim(size, " kB\n"), 10, 64); err == nil {
			sizes[name] = kib << 10
		}
	}
	return sizes
}
