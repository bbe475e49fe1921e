package bench

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"example.com/space/engine"
	"example.com/space/engine/client"
)

const template = "base"

// rig is an engine in a home of its own.
type rig struct {
	Options
	dir      string
	api      *client.Client
	env      map[string]string // what `space env` prints
	http     *http.Client
	poolSize int
	// inKind makes the engine a cluster. beside is a second engine, which has to be at rest too.
	inKind bool
	beside *rig
	undo   []func() error
	// kept are the sandboxes that stay from sample to sample.
	kept  []engine.SandboxID
	floor *floor
}

func (r *rig) home() string    { return filepath.Join(r.dir, "home") }
func (r *rig) poolDir() string { return filepath.Join(r.home(), "engine", "worker", "pool") }

func (r *rig) atEnd(undo func() error) { r.undo = append(r.undo, undo) }

func (r *rig) open(ctx context.Context) (_ engine.Runtime, err error) {
	if r.Bin, err = filepath.Abs(r.Bin); err != nil {
		return engine.Runtime{}, err
	}
	if _, err := exec.LookPath(filepath.Join(r.Bin, "space")); err != nil {
		return engine.Runtime{}, fmt.Errorf("%w: run `make bench`, which builds it", err)
	}
	// /tmp is often in memory, where the engine's syncs would cost nothing.
	if r.dir, err = os.MkdirTemp(cmp.Or(os.Getenv("TMPDIR"), "/var/tmp"), "space-bench-"); err != nil {
		return engine.Runtime{}, err
	}
	if err := os.Chmod(r.dir, 0o755); err != nil { // under sudo, the home is the calling user's
		return engine.Runtime{}, err
	}
	up := r.space(ctx, "up", "--yes", "--mode", "direct")
	if r.inKind {
		up = r.space(ctx, "up", "--yes", "--mode", "kind", "--node-image", r.NodeImage)
	}
	up.Stdout, up.Stderr = r.Progress, r.Progress
	if err := up.Run(); err != nil {
		return engine.Runtime{}, fmt.Errorf("space up: %w", err)
	}
	if err := r.connect(ctx); err != nil {
		return engine.Runtime{}, err
	}
	status, err := r.api.Status(ctx)
	return status.Runtime, err
}

func (r *rig) connect(ctx context.Context) error {
	printed, err := r.space(ctx, "env", "--json").Output()
	if err != nil {
		return fmt.Errorf("space env: %w", err)
	}
	if err := json.Unmarshal(printed, &r.env); err != nil {
		return fmt.Errorf("space env: %w", err)
	}
	r.http = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 32, DisableCompression: true}}
	r.api, err = client.New(client.Config{
		APIURL: r.env["SPACE_API_URL"], DataPlaneURL: r.env["SPACE_DATA_PLANE_URL"], Token: r.env["SPACE_API_TOKEN"], HTTPClient: r.http,
	})
	return err
}

func (r *rig) close() (err error) {
	if r.dir == "" {
		return nil
	}
	for _, undo := range slices.Backward(r.undo) {
		err = errors.Join(err, undo())
	}
	purge := r.space(context.Background(), "down", "--purge", "--yes")
	purge.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // out of reach of a second Ctrl-C
	if _, failure := timeProcess(purge); failure != nil {
		return errors.Join(err, fmt.Errorf("%w\nTo try again: SPACE_HOME=%s space down --purge", failure, r.home()))
	}
	return errors.Join(err, os.RemoveAll(r.dir))
}

// space returns a command that can reach this engine only.
func (r *rig) space(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(r.Bin, "space"), args...)
	cmd.Env = append(os.Environ(), "SPACE_HOME="+r.home(), "SPACE_API_URL=", "SPACE_DATA_PLANE_URL=", "SPACE_API_TOKEN=")
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = time.Minute
	return cmd
}

// timeProcess times a program from its fork to its exit.
func timeProcess(cmd *exec.Cmd) (sample, error) {
	start := time.Now()
	output, err := cmd.CombinedOutput()
	took := time.Since(start)
	if err != nil {
		return sample{}, fmt.Errorf("%s: %w: %s", strings.Join(cmd.Args, " "), err, bytes.TrimSpace(output))
	}
	return sample{took: took}, nil
}

func (r *rig) setPool(ctx context.Context, size int) error {
	r.poolSize = size
	_, err := r.api.SetPool(ctx, engine.SetPool{Template: template, Size: size})
	return err
}

func waitingVMs(pools []engine.Pool) (count int) {
	for _, pool := range pools {
		count += pool.Ready
	}
	return count
}

// warmVMs counts the VMs of all pools, those that only follow demand included.
func (r *rig) warmVMs(ctx context.Context) (wanted, ready int, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.env["SPACE_API_URL"]+"/metrics", nil)
	if err != nil {
		return 0, 0, err
	}
	request.Header.Set("Authorization", "Bearer "+r.env["SPACE_API_TOKEN"])
	reply, err := r.http.Do(request)
	if err != nil {
		return 0, 0, err
	}
	defer reply.Body.Close()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(reply.Body)
	sum := func(name string) (total int) {
		for _, metric := range families[name].GetMetric() {
			total += int(metric.GetGauge().GetValue())
		}
		return total
	}
	return sum("space_pool_wanted_vms"), sum("space_pool_ready_vms"), err
}

// inPool counts the entries of a folder in the worker's pool, which in Kind is mounted in the node alone.
func (r *rig) inPool(ctx context.Context, status engine.Status, folder string) (int, error) {
	if r.inKind && len(status.Nodes) > 0 {
		names, err := exec.CommandContext(ctx, "docker", "exec", string(status.Nodes[0].ID), "ls", "/var/lib/space/worker/pool/"+folder).Output()
		return len(bytes.Fields(names)), err
	}
	entries, err := os.ReadDir(filepath.Join(r.poolDir(), folder))
	return len(entries), err
}

// settle waits until the engine has no sandbox but the kept ones, nothing to remove, and full pools.
func (r *rig) settle(ctx context.Context) error {
	// The kernel destroys namespaces and cgroups after their last process has ended, and gives no notice when it is
	// done. A pool also takes a moment to report that it has grown.
	const kernelTeardown, poll, patience = 450 * time.Millisecond, 50 * time.Millisecond, 3 * time.Minute
	if r.beside != nil {
		if err := r.beside.settle(ctx); err != nil {
			return err
		}
	}
	for deadline, rested := time.Now().Add(patience), false; ; {
		status, statusErr := r.api.Status(ctx)
		machines, machinesErr := r.inPool(ctx, status, "machines")
		trash, trashErr := r.inPool(ctx, status, "trash")
		wanted, ready, poolsErr := r.warmVMs(ctx)
		if err := errors.Join(statusErr, machinesErr, trashErr, poolsErr); err != nil {
			return err
		}
		full := waitingVMs(status.Pools) == r.poolSize && ready == wanted && (wanted == 0) == (r.poolSize == 0)
		if status.Sandboxes == len(r.kept) && trash == 0 && machines == wanted+len(r.kept) && full {
			if rested {
				return nil
			}
			if err := sleep(ctx, kernelTeardown); err != nil {
				return err
			}
			rested = true
			continue
		}
		rested = false
		if time.Now().After(deadline) {
			return fmt.Errorf("the engine is not at rest after %s: %d sandboxes, %d VMs, pools %+v", patience, status.Sandboxes, machines, status.Pools)
		}
		if err := sleep(ctx, poll); err != nil {
			return err
		}
	}
}
