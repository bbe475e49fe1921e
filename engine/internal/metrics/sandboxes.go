package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
)

var (
	sandboxes      = prometheus.NewDesc("space_sandboxes", "Sandboxes of all organizations.", []string{"state"}, nil)
	operations     = prometheus.NewDesc("space_operations_total", "Operations that have ended.", []string{"kind", "result"}, nil)
	operationTimes = prometheus.NewDesc("space_operation_duration_seconds",
		"Time from request to end, of the operations that succeeded.", []string{"kind"}, nil)
	builds     = prometheus.NewDesc("space_builds_total", "Builds, pulls and imports that have ended.", []string{"result"}, nil)
	buildTimes = prometheus.NewDesc("space_build_duration_seconds", "Time from request to end, of the builds that succeeded.", nil, nil)
)

// Each of these has a series from the start, or else rate() would miss its first rise.
var (
	sandboxStates = []engine.SandboxState{
		engine.StateCreating, engine.StateStarting, engine.StateRunning, engine.StatePausing, engine.StatePaused, engine.StateResuming,
		engine.StateSuspending, engine.StateSuspended, engine.StateRestoring, engine.StateStopped, engine.StateFailed, engine.StateDeleting,
	}
	operationKinds = []engine.OperationKind{
		engine.OpCreateSandbox, engine.OpDeleteSandbox, engine.OpRestartSandbox, engine.OpPauseSandbox,
		engine.OpSuspendSandbox, engine.OpWakeSandbox, engine.OpSnapshotSandbox, engine.OpRollbackSandbox,
	}
	operationResults = []engine.OperationState{engine.OpSucceeded, engine.OpFailed, engine.OpCanceled, engine.OpExpired}
	buildResults     = []engine.BuildState{engine.BuildSucceeded, engine.BuildFailed, engine.BuildCanceled}
)

func (r *reading) addSandboxes(counts map[engine.SandboxState]int) {
	for _, state := range sandboxStates {
		r.gauge(sandboxes, float64(counts[state]), string(state))
	}
}

func (r *reading) addEnds(tallies []store.Tally) {
	for _, kind := range operationKinds {
		for _, result := range operationResults {
			r.counter(operations, sum(tallies, kind, string(result)).count, string(kind), string(result))
		}
		r.histogram(operationTimes, sum(tallies, kind, string(engine.OpSucceeded)), string(kind))
	}
	for _, result := range buildResults {
		r.counter(builds, sum(tallies, store.TallyBuilds, string(result)).count, string(result))
	}
	r.histogram(buildTimes, sum(tallies, store.TallyBuilds, string(engine.BuildSucceeded)))
}

// ends is the operations of one kind and result.
type ends struct {
	count   uint64
	seconds float64
	// within counts those that took at most so many seconds.
	within map[float64]uint64
}

func sum(tallies []store.Tally, kind engine.OperationKind, result string) ends {
	total := ends{within: map[float64]uint64{}}
	for _, bound := range store.TallyBounds {
		total.within[bound.Seconds()] = 0
	}
	for _, tally := range tallies {
		if tally.Kind != kind || tally.Result != result {
			continue
		}
		total.count += tally.Count
		total.seconds += tally.Seconds
		for bound := range total.within {
			if tally.Bound.Seconds() <= bound {
				total.within[bound] += tally.Count
			}
		}
	}
	return total
}

func (r *reading) histogram(desc *prometheus.Desc, of ends, labels ...string) {
	r.metrics = append(r.metrics, prometheus.MustNewConstHistogram(desc, of.count, of.seconds, of.within, labels...))
}
