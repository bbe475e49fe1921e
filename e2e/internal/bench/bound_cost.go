package bench

import (
	"context"
	"errors"
	"fmt"

	"github.com/prometheus/procfs"
)

func init() { bounds["cost"] = (*rig).cost }

// cost measures CPU time, for sizing a deployment. It includes the pool's refills and all teardown.
func (r *rig) cost(ctx context.Context) (readings []Reading, err error) {
	if _, err := r.createAndRun(ctx); err != nil { // fills the host's caches
		return nil, err
	}
	for _, pool := range crowdPools {
		if err := errors.Join(r.setPool(ctx, pool), r.settle(ctx)); err != nil {
			return nil, err
		}
		before, err := r.cpuSoFar()
		for round := 0; round < r.Rounds && err == nil; round++ {
			_, err = r.createAndRun(ctx)
		}
		if err != nil {
			return nil, err
		}
		settleErr := r.settle(ctx)
		after, err := r.cpuSoFar()
		if err := errors.Join(settleErr, err); err != nil {
			return nil, err
		}
		each := func(whose string, seconds float64) Reading {
			title := fmt.Sprintf("cost: %s CPU for a create, a command and a delete with a pool of %d, mean of %d", whose, pool, r.Rounds)
			return Reading{Title: title, Value: 1000 * seconds / float64(r.Rounds), Unit: "ms"}
		}
		readings = append(readings, each("The engine's", after.engine-before.engine), each("The whole host's", after.host-before.host))
	}
	return readings, nil
}

type cpuSeconds struct{ engine, host float64 }

func (r *rig) cpuSoFar() (cpuSeconds, error) {
	pid, pidErr := r.enginePID()
	process, processErr := procfs.NewProc(pid)
	if err := errors.Join(pidErr, processErr); err != nil {
		return cpuSeconds{}, err
	}
	own, ownErr := process.Stat()
	host, hostErr := hostCPUSeconds()
	return cpuSeconds{engine: own.CPUTime(), host: host}, errors.Join(ownErr, hostErr)
}

// hostCPUSeconds is the total busy time of all cores.
func hostCPUSeconds() (float64, error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return 0, err
	}
	stat, err := proc.Stat()
	all := stat.CPUTotal
	return all.User + all.Nice + all.System + all.IRQ + all.SoftIRQ, err
}
