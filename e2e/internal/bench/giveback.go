package bench

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"example.com/space/e2e/internal/harness"
	"example.com/space/engine"
)

const (
	freedMiB = 300
	// touchMemory is a process that writes to that much memory, and ends.
	touchMemory = `perl -e '$x = "a"; $x x= 300 << 20'`
	// withoutBalloon takes a guest's driver off its balloon.
	withoutBalloon = `cd /sys/bus/virtio/drivers/virtio_balloon && echo virtio* | sudo tee unbind`
)

func init() {
	bounds["giveback-memory"] = givesBack("giveback-memory: Of the memory that a guest used and freed, what the host still holds",
		30*time.Second, (*rig).vmMemoryMiB, fmt.Sprintf("fallocate -l %dM /tmp/held", freedMiB), "sudo umount /tmp")
	bounds["giveback-cache"] = givesBack("giveback-cache: Of a page cache that a command filled, what the host still holds",
		2*time.Minute, (*rig).vmMemoryMiB, fmt.Sprintf("head -c %dM /dev/zero >file; sync", freedMiB), "true")
	bounds["giveback-disk"] = givesBack("giveback-disk: Of the disk that a deleted file took, what the host still holds",
		30*time.Second, (*rig).hostDiskMiB, fmt.Sprintf("head -c %dM /dev/urandom >file; sync", freedMiB), "rm file")
	register("giveback-churn", comparison{
		title:  fmt.Sprintf("Ten processes in a row that each use %d MiB, while the host takes freed memory back", freedMiB),
		target: 1.1, maxRounds: 6,
		contenders: func(ctx context.Context, r *rig) ([]contender, error) {
			if err := errors.Join(r.keep(ctx), r.keep(ctx)); err != nil {
				return nil, err
			}
			churn := func(sandbox engine.SandboxID) func(context.Context) (sample, error) {
				return func(ctx context.Context) (sample, error) {
					return timeProcess(r.space(ctx, "exec", string(sandbox), "--", "sh", "-ec", "for i in $(seq 10); do "+touchMemory+"; done"))
				}
			}
			return []contender{{name: "a sandbox", take: churn(r.kept[0])}, {name: "one that gives nothing back", take: churn(r.kept[1])}},
				r.run(ctx, r.kept[1], "sh", "-ec", withoutBalloon)
		},
	})
}

// givesBack measures what is left, some time after one script has freed what another used.
func givesBack(
	title string, after time.Duration, measure func(*rig) (float64, error), use, free string,
) func(*rig, context.Context) ([]Reading, error) {
	return func(r *rig, ctx context.Context) ([]Reading, error) {
		if err := r.keep(ctx); err != nil {
			return nil, err
		}
		var mib []float64
		for _, phase := range []struct {
			script string
			rest   time.Duration
		}{{"sudo mount -t tmpfs -o size=100% tmpfs /tmp", 20 * time.Second}, {use, 0}, {free, after}} {
			if err := errors.Join(r.run(ctx, r.kept[0], "sh", "-ec", phase.script), sleep(ctx, phase.rest)); err != nil {
				return nil, err
			}
			now, err := measure(r)
			if err != nil {
				return nil, err
			}
			mib = append(mib, now)
		}
		title := fmt.Sprintf("%s after %s (%.0f MiB before, %.0f with it, %.0f after)", title, after, mib[0], mib[1], mib[2])
		return []Reading{{Title: title, Value: 100 * (mib[2] - mib[0]) / (mib[1] - mib[0]), Most: 10, Unit: "percent"}}, nil
	}
}

func (r *rig) vmMemoryMiB() (float64, error) {
	vmms := harness.VMMs(r.home())
	if len(vmms) != 1 {
		return 0, fmt.Errorf("found the VMMs %v for one running sandbox", vmms)
	}
	process, err := procfs.NewProc(vmms[0])
	if err != nil {
		return 0, err
	}
	status, err := process.NewStatus()
	return float64(status.RssAnon) / (1 << 20), err
}

// hostDiskMiB is what the pool takes of the host's disk.
func (r *rig) hostDiskMiB() (float64, error) {
	var image unix.Stat_t
	if unix.Stat(filepath.Join(r.poolDir(), "..", "pool.img"), &image) != nil { // the pool is a plain folder
		return r.poolUsedMiB()
	}
	return float64(image.Blocks) * 512 / (1 << 20), nil
}
