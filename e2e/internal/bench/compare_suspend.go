package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"example.com/space/e2e/internal/harness"
	"example.com/space/engine"
)

func init() {
	register("suspend", comparison{
		title:  "Suspending an idle sandbox, until it is durable",
		target: 1.5, maxRounds: 20,
		contenders: func(_ context.Context, r *rig) ([]contender, error) {
			return []contender{r.suspends("4 GiB", 4096), r.suspends("512 MiB", 512)}, nil
		},
	})
	bounds["suspended"] = (*rig).suspendedFootprint
}

func (r *rig) suspends(name string, memoryMiB int) contender {
	return contender{name: name, take: func(ctx context.Context) (_ sample, err error) {
		sandbox, err := r.idleSandbox(ctx, engine.Resources{MemoryMiB: memoryMiB})
		if err != nil {
			return sample{}, err
		}
		defer r.remove(ctx, &err, sandbox)
		start := time.Now()
		_, err = r.api.SuspendSandbox(ctx, sandbox)
		return sample{took: time.Since(start)}, err
	}}
}

func (r *rig) suspendedFootprint(ctx context.Context) (_ []Reading, err error) {
	const changedMiB = 256
	sandbox, err := r.idleSandbox(ctx, engine.Resources{})
	if err != nil {
		return nil, err
	}
	defer r.remove(ctx, &err, sandbox)
	before, err := r.poolUsedMiB()
	if err != nil {
		return nil, err
	}
	// Direct I/O keeps the file's data out of the guest's page cache, where it would be counted twice.
	fill := fmt.Sprintf("head -c %dM /dev/urandom >/dev/shm/noise && dd if=/dev/shm/noise of=noise bs=1M oflag=direct", changedMiB/2)
	if err := r.run(ctx, sandbox, "sh", "-c", fill); err != nil {
		return nil, err
	}
	if vmms := harness.VMMs(r.home()); len(vmms) != 1 {
		return nil, fmt.Errorf("found the VMMs %v for one running sandbox", vmms)
	}
	if _, err := r.api.SuspendSandbox(ctx, sandbox); err != nil {
		return nil, err
	}
	vmms := len(harness.VMMs(r.home()))
	after, err := r.poolUsedMiB()
	return []Reading{
		{Title: "suspended: The processes of a suspended sandbox", Value: float64(vmms), Unit: "processes"},
		{
			Title: fmt.Sprintf("suspended: The disk that it takes, having written %d MiB, half to memory and half to its disk", changedMiB),
			Value: after - before, Most: 1.25 * changedMiB, Unit: "MiB",
		},
	}, err
}

func (r *rig) poolUsedMiB() (float64, error) {
	pool, err := os.Open(r.poolDir())
	if err != nil {
		return 0, err
	}
	defer pool.Close()
	var stat unix.Statfs_t
	err = errors.Join(unix.Syncfs(int(pool.Fd())), unix.Fstatfs(int(pool.Fd()), &stat))
	return float64(stat.Blocks-stat.Bfree) * float64(stat.Bsize) / (1 << 20), err
}
