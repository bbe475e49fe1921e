package bench

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/space/engine"
	"example.com/space/engine/client"
	"example.com/space/engine/lib/retry"
)

const bulkBytes = 16 << 20

// part is one measurement, repeated for several rounds. Each round is given a running sandbox.
type part struct {
	name   string
	rounds int
	round  func(context.Context, engine.SandboxID) error
}

func (r *run) parts() []part {
	few := (r.Rounds + 3) / 4
	return []part{
		{"creates", r.Rounds, r.pacedCreate},
		{"commands", r.Rounds, r.command},
		{"transfers", few, r.transfer},
		{"suspends", few, r.suspendAndWake},
		{"forks", few, r.fork},
		{fmt.Sprintf("%d creates at once", r.Burst), min(r.Burst, 1), r.burst},
	}
}

func (r *run) timed(k kind, act func() error) error {
	start := time.Now()
	err := act()
	r.record(k, time.Since(start))
	return err
}

// exec returns once the command's result has arrived.
func (r *run) exec(ctx context.Context, id engine.SandboxID, command ...string) error {
	session, err := r.api.Exec(ctx, id, engine.CreateCommand{Command: command})
	if err != nil {
		return err
	}
	defer session.Close()
	exit, err := session.Copy(io.Discard, io.Discard)
	if err == nil && exit.Code != 0 {
		err = fmt.Errorf("%s ended with code %d: measure a template that has a working %[1]s", command[0], exit.Code)
	}
	return err
}

// createAndRun also returns how long the create took, until the sandbox ran.
func (r *run) createAndRun(ctx context.Context) (engine.SandboxID, time.Duration, error) {
	start := time.Now()
	created, err := r.api.CreateSandbox(ctx, engine.CreateSandbox{
		Template: r.Template, Metadata: engine.Metadata{runLabel: engine.StringValue(r.id)}, Deadline: &engine.SetDeadline{After: lifetime},
	})
	if err != nil {
		return "", 0, err
	}
	call := time.Since(start)
	return created.SandboxID, call, r.exec(ctx, created.SandboxID, "true")
}

// pacedCreate leaves the teardown and the pool's refill to run beside the next round, as they would in use.
func (r *run) pacedCreate(ctx context.Context, _ engine.SandboxID) error {
	pool, err := r.pool(ctx)
	if err != nil {
		return err
	}
	start := time.Now()
	id, call, err := r.createAndRun(ctx)
	if err != nil {
		return err
	}
	if took := time.Since(start); pool.Ready > 0 {
		r.record(createHit, took)
		r.record(createCall, call)
	} else {
		r.record(createMiss, took)
	}
	_, err = r.api.DeleteSandbox(ctx, id, client.NoWait())
	retry.Sleep(ctx, r.Pace-time.Since(start))
	return err
}

func (r *run) command(ctx context.Context, id engine.SandboxID) error {
	return r.timed(command, func() error { return r.exec(ctx, id, "true") })
}

func (r *run) transfer(ctx context.Context, id engine.SandboxID) error {
	const path = "/tmp/space-bench"
	if err := r.timed(download, func() error { return r.exec(ctx, id, "head", "-c", strconv.Itoa(bulkBytes), "/dev/zero") }); err != nil {
		return err
	}
	files, content := r.api.Files(id), bytes.NewReader(make([]byte, bulkBytes))
	err := r.timed(upload, func() error {
		_, err := files.Write(ctx, path, content, 0o644)
		return err
	})
	if err != nil {
		return err
	}
	return files.Remove(ctx, path, false)
}

func (r *run) suspendAndWake(ctx context.Context, id engine.SandboxID) error {
	err := r.timed(suspend, func() error {
		_, err := r.api.SuspendSandbox(ctx, id)
		return err
	})
	if err != nil {
		return err
	}
	if err := r.timed(wake, func() error { return r.exec(ctx, id, "true") }); err != nil {
		return err
	}
	_, err = r.api.UpdateSandbox(ctx, id, engine.UpdateSandbox{Deadline: &engine.SetDeadline{After: lifetime}}) // The suspend removed it.
	return err
}

func (r *run) fork(ctx context.Context, id engine.SandboxID) error {
	var child engine.SandboxID
	err := r.timed(fork, func() error {
		forked, err := r.api.ForkSandbox(ctx, id, engine.Fork{Deadline: &engine.SetDeadline{After: lifetime}})
		if err != nil {
			return err
		}
		child = forked.Children[0].SandboxID
		return r.exec(ctx, child, "true")
	})
	if err == nil {
		_, err = r.api.DeleteSandbox(ctx, child)
	}
	return err
}

// burst leaves its sandboxes to the clean-up, so that no teardown slows the last of them.
func (r *run) burst(ctx context.Context, _ engine.SandboxID) error {
	var creates errgroup.Group
	for range r.Burst {
		creates.Go(func() error {
			return r.timed(burst, func() error {
				_, _, err := r.createAndRun(ctx)
				return err
			})
		})
	}
	return creates.Wait()
}
