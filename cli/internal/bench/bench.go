// Package bench times a running engine through its API. It changes no setting, and deletes the sandboxes that it makes.
package bench

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/client"
	"example.com/space/engine/lib/retry"
)

const (
	// runLabel marks a run's sandboxes, so that even one whose create was cut short is found.
	runLabel = "space-bench"
	// lifetime is the sandboxes' deadline, which deletes them if the benchmark is killed.
	lifetime       = engine.Duration(time.Hour)
	cleanupTimeout = 2 * time.Minute
)

// Options says what to measure.
type Options struct {
	Template string
	// Rounds is the number of samples of the quick measures. The slow ones take a quarter as many.
	Rounds int
	// Burst is the number of creates at once. Zero leaves that measure out.
	Burst int
	// Pace is the time from one create to the next.
	Pace time.Duration
	// Starting is called before each part.
	Starting func(part string)
}

type run struct {
	Options
	api *client.Client
	id  string

	mu      sync.Mutex
	samples map[kind][]time.Duration
}

// Run runs the benchmark. It deletes its sandboxes even if ctx ends.
func Run(ctx context.Context, api *client.Client, options Options) (_ Report, err error) {
	status, err := api.Status(ctx)
	if err != nil {
		return Report{}, err
	}
	r := &run{Options: options, api: api, id: rand.Text(), samples: map[kind][]time.Duration{}}
	defer func() { err = errors.Join(err, r.cleanUp(ctx)) }()

	// The first sandbox of a template may have to boot it, which no later one does.
	r.Starting("a first sandbox, which is not timed")
	id, _, err := r.createAndRun(ctx)
	if err != nil {
		return Report{}, err
	}
	subject, err := api.Sandbox(ctx, id)
	if err != nil {
		return Report{}, err
	}
	for _, part := range r.parts() {
		if part.rounds == 0 {
			continue
		}
		if err := r.awaitPool(ctx); err != nil {
			return Report{}, err
		}
		r.Starting(part.name)
		for range part.rounds {
			if err := part.round(ctx, id); err != nil {
				return Report{}, fmt.Errorf("%s: %w", part.name, cmp.Or(context.Cause(ctx), err))
			}
		}
	}
	return Report{
		Version: status.Version, Mode: status.Mode, Runtime: status.Runtime, Hosts: status.Nodes,
		Template: r.Template, Resources: subject.Resources, Measures: summarize(r.samples),
	}, nil
}

func (r *run) record(k kind, took time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.samples[k] = append(r.samples[k], took)
}

func (r *run) cleanUp(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	left, err := r.api.Sandboxes(ctx, runLabel+"="+r.id)
	for _, sandbox := range left {
		if _, failure := r.api.DeleteSandbox(ctx, sandbox.ID); engine.CodeOf(failure) != engine.CodeNotFound {
			err = cmp.Or(err, failure)
		}
	}
	if err != nil {
		return fmt.Errorf("sandboxes may be left, since %w\nTo delete them: space rm --label %s", err, runLabel)
	}
	return nil
}

// pool returns the template's warm pool, or the zero Pool if it has none.
func (r *run) pool(ctx context.Context) (engine.Pool, error) {
	wanted, err := engine.ParseTemplateRef(r.Template)
	if err != nil {
		return engine.Pool{}, err
	}
	pools, err := r.api.Pools(ctx)
	for _, pool := range pools {
		if ref, _ := engine.ParseTemplateRef(pool.Template); ref == wanted {
			return pool, nil
		}
	}
	return engine.Pool{}, err
}

// awaitPool waits for the pool to refill, so that the refill does not slow the next part. It times out, because other
// clients may be using the pool.
func (r *run) awaitPool(ctx context.Context) error {
	const timeout, poll = 20 * time.Second, 100 * time.Millisecond
	for end := time.Now().Add(timeout); ; {
		pool, err := r.pool(ctx)
		if err != nil || pool.Ready >= pool.Size || pool.Error != "" || time.Now().After(end) {
			return err
		}
		retry.Sleep(ctx, poll)
	}
}
