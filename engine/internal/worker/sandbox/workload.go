package sandbox

import (
	"context"
	"sync"
	"time"

	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/worker/network"
	"example.com/space/engine/internal/workerapi"
	"example.com/space/engine/lib/retry"
)

const (
	// A VM that wants this share of a CPU is busy. An idle server's timers take less, also when they are emulated.
	busyShare         = 0.05
	busyShareEmulated = 0.15
	// Below this share of a CPU, a VM is not even checked for having been starved.
	starvedShare = 0.002
	// busySentBytes is more than a guest's kernel sends by itself, such as router solicitations.
	busySentBytes = 64

	// A sandbox is sampled less often the longer it has been idle, between these bounds.
	minSampleSpan = time.Second
	maxSampleSpan = time.Minute

	// A guest drops its page cache once it has done no work for reclaimAfter, if it has grown by reclaimGrowthBytes.
	// The pauses between an agent's commands are mostly shorter.
	reclaimAfter       = time.Minute
	reclaimGrowthBytes = 64 << 20
)

// workloadSample is a VM's counters at one moment. All are read outside the guest.
type workloadSample struct {
	machine machine.ID
	at      time.Time
	cpu     time.Duration
	// runQueue is the time that it has waited for a CPU, or zero if that was not read.
	runQueue               time.Duration
	diskBytes, outputBytes int64
	traffic                network.Traffic
}

func (s workloadSample) share(of time.Duration, since workloadSample) float64 {
	return float64(of) / float64(s.at.Sub(since.at))
}

// busySince reports whether the VM's processes did any work between the two samples.
func (s workloadSample) busySince(earlier workloadSample, busyShare float64) bool {
	wanted := s.cpu - earlier.cpu
	if earlier.runQueue > 0 {
		wanted += max(s.runQueue-earlier.runQueue, 0)
	}
	sent, received := s.traffic.PayloadSince(earlier.traffic)
	return s.share(wanted, earlier) >= busyShare || sent > busySentBytes || received > 0 ||
		s.diskBytes > earlier.diskBytes || s.outputBytes > earlier.outputBytes
}

// workloadMeter holds a sandbox's latest sample.
type workloadMeter struct {
	mu     sync.Mutex
	latest workloadSample
	// compared is set once there have been two samples of the machine.
	compared bool
	// busyAt is when the machine last did any work, and leastBytes its least memory since it last dropped its page cache.
	busyAt     time.Time
	leastBytes int64
}

// reclaimDue takes a sample's memory, and reports whether the guest should now drop its page cache.
func (w *workloadMeter) reclaimDue(memoryBytes int64) bool {
	w.leastBytes = min(w.leastBytes, memoryBytes)
	if w.latest.at.Sub(w.busyAt) < reclaimAfter || memoryBytes-w.leastBytes < reclaimGrowthBytes {
		return false
	}
	w.leastBytes = memoryBytes
	return true
}

// sampleWorkload counts what the sandbox's own processes do as activity, unless the latest sample is younger than span.
// It reports false while a running VM has been watched too briefly to tell.
func (s *Sandbox) sampleWorkload(span time.Duration) (known bool) {
	meter := &s.workload
	meter.mu.Lock()
	defer meter.mu.Unlock()
	m, record := s.Machine(), s.Record()
	if m == nil || record.Phase != workerapi.PhaseRunning || record.Frozen {
		meter.latest = workloadSample{}
		return true
	}
	earlier := meter.latest
	if earlier.machine == m.ID() && time.Since(earlier.at) < span {
		return meter.compared
	}
	usage, err := m.Usage()
	if err != nil { // it has just ended
		return true
	}
	cgroup := m.Cgroup()
	now := workloadSample{
		machine: m.ID(), at: time.Now(), cpu: usage.CPU, diskBytes: cgroup.WrittenBytes(),
		outputBytes: s.processes.OutputBytes(), traffic: network.TrafficOf(m.Process().ID().PID),
	}
	meter.compared = earlier.machine == now.machine
	if !meter.compared || now.share(now.cpu-earlier.cpu, earlier) >= starvedShare {
		now.runQueue = cgroup.RunQueueTime()
	}
	threshold := busyShare
	if s.deps.Machines.Bundle.Runtime.Emulated {
		threshold = busyShareEmulated
	}
	if meter.latest = now; !meter.compared {
		meter.busyAt, meter.leastBytes = now.at, 0
	} else if now.busySince(earlier, threshold) {
		meter.busyAt = now.at
		s.activity.touch()
	} else if meter.reclaimDue(usage.MemoryBytes) {
		go s.reclaimPageCache(m)
	}
	return meter.compared
}

// reclaimPageCache ignores a failure, such as that of an agent from before the call existed: the guest then only keeps
// its memory.
func (s *Sandbox) reclaimPageCache(m *machine.Machine) {
	ctx, cancel := context.WithTimeout(s.deps.Lifetime, reclaimAfter)
	defer cancel()
	_ = m.Guest().Reclaim(ctx)
}

// sampleWorkloadIfDue is the periodic sample. It samples idle sandboxes less often, to save CPU time.
func (s *Sandbox) sampleWorkloadIfDue() {
	s.sampleWorkload(min(max(time.Since(s.LastActive())/4, minSampleSpan), maxSampleSpan))
}

// awaitWorkload brings the sandbox's activity up to date, before an action that applies only to an idle sandbox.
func (s *Sandbox) awaitWorkload(ctx context.Context) error {
	for !s.sampleWorkload(minSampleSpan) {
		if !retry.Sleep(ctx, minSampleSpan/4) {
			return ctx.Err()
		}
	}
	return nil
}
