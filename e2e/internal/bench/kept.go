package bench

import (
	"context"
	"errors"
	"fmt"

	"github.com/prometheus/procfs"

	"example.com/space/e2e/internal/harness"
	"example.com/space/engine"
)

// keep adds a sandbox that has run true. It stays until tidy.
func (r *rig) keep(ctx context.Context) error {
	created, err := r.api.CreateSandbox(ctx, engine.CreateSandbox{Template: template})
	if err != nil {
		return err
	}
	r.kept = append(r.kept, created.SandboxID)
	return r.run(ctx, created.SandboxID, "true")
}

// keepPair creates a sandbox and a bare VM. Each is idle while the other is measured.
func (r *rig) keepPair(ctx context.Context) (engine.SandboxID, error) {
	// With no pool, both are restored alike.
	if err := errors.Join(r.startFloor(ctx), r.setPool(ctx, 0)); err != nil {
		return "", err
	}
	if err := r.settle(ctx); err != nil {
		return "", err
	}
	if err := r.keep(ctx); err != nil {
		return "", err
	}
	return r.kept[len(r.kept)-1], r.floor.hold(ctx)
}

// tidy removes the kept sandboxes, the held bare VMs and a second engine.
func (r *rig) tidy(ctx context.Context) (err error) {
	if r.beside != nil {
		defer func() { err, r.beside = errors.Join(err, r.beside.close()), nil }()
	}
	for _, sandbox := range r.kept {
		if r.remove(ctx, &err, sandbox); err != nil {
			return err // the purge takes the rest
		}
	}
	r.kept = nil
	if r.floor != nil {
		_, err = r.floor.ask("release")
	}
	return err
}

// allAwake checks that the engine has not suspended idle sandboxes to free memory, which would distort the result.
func (r *rig) allAwake(ctx context.Context) error {
	_, warm, err := r.warmVMs(ctx)
	if err != nil {
		return err
	}
	if vmms, want := len(harness.VMMs(r.home())), len(r.kept)+warm; vmms != want {
		return fmt.Errorf("%d VMs are running, and not the %d that were to be measured", vmms, want)
	}
	return nil
}

var errTooLittleMemory = errors.New("the host has too little memory")

// fill adds VMs one at a time, and stops as soon as it is plain that they will not all fit.
func fill(ctx context.Context, count int, add func(context.Context) error) error {
	total, before, err := hostMemoryMiB()
	if err != nil {
		return err
	}
	reserve := total/10 + 1024 // no less than the engine keeps free before it suspends sandboxes
	for made := range count {
		_, available, err := hostMemoryMiB()
		if err := errors.Join(err, context.Cause(ctx)); err != nil {
			return err
		}
		if err := checkCapacity(available-reserve, before-available, made, count); err != nil {
			return err
		}
		if err := add(ctx); err != nil {
			return fmt.Errorf("VM %d of %d: %w", made+1, count, err)
		}
	}
	return nil
}

// checkCapacity requires the resources for one large VM. Once enough VMs exist to estimate their cost, it requires the
// resources for all the remaining ones.
func checkCapacity(spareMiB, usedMiB float64, made, count int) error {
	const generousMiB, enoughToTell = 256.0, 10
	neededMiB := generousMiB
	if made >= enoughToTell {
		neededMiB = max(neededMiB, usedMiB/float64(made)*float64(count-made))
	}
	if spareMiB < neededMiB {
		return fmt.Errorf("%w for %d VMs: after %d it can spare %.0f MiB, and the rest need at least %.0f: close other programs, or lower --sandboxes",
			errTooLittleMemory, count, made, max(spareMiB, 0), neededMiB)
	}
	return nil
}

func hostMemoryMiB() (total, available float64, err error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return 0, 0, err
	}
	info, err := proc.Meminfo()
	if err != nil {
		return 0, 0, err
	}
	if info.MemTotal == nil || info.MemAvailable == nil {
		return 0, 0, errors.New("/proc/meminfo lacks MemTotal or MemAvailable")
	}
	return float64(*info.MemTotal) / 1024, float64(*info.MemAvailable) / 1024, nil
}
