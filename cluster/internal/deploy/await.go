package deploy

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"example.com/space/cluster/internal/step"
	"example.com/space/engine/lib/termtext"
)

const (
	pollInterval = 250 * time.Millisecond
	// slowPollInterval applies once a rollout has taken longer than usual.
	slowPollInterval = 2 * time.Second
	outageTimeout    = time.Minute
)

// timeout is how long a component may have a problem of this severity. A failing one is given time for a retry: the
// kubelet backs off for 10 and then 20 seconds.
func (s severity) timeout() time.Duration {
	return [...]time.Duration{transient: 5 * time.Minute, uncertain: 2 * time.Minute, failing: 25 * time.Second, fatal: 0}[s]
}

// Await waits until every component runs its newest revision and is ready. If one is stuck, the error has its pod's
// reason, warnings and last lines. Progress may be nil.
func (c *Cluster) Await(ctx context.Context, progress func(string)) error {
	started, answered := time.Now(), time.Now()
	var next time.Time
	watch := stuckWatch{}
	return step.Poll(ctx, pollInterval, func() (bool, error) {
		if time.Now().Before(next) {
			return false, nil
		} else if time.Since(started) > time.Minute {
			next = time.Now().Add(slowPollInterval)
		}
		pending, err := c.pending(ctx)
		if err != nil {
			if errors.Is(err, errNotDeployed) || time.Since(answered) > outageTimeout {
				return false, err
			}
			return false, nil
		}
		answered = time.Now()
		if stuck, found := watch.observe(pending, answered); found {
			return false, c.explain(ctx, stuck)
		}
		if progress != nil && len(pending) > 0 {
			progress(summary(pending))
		}
		return len(pending) == 0, nil
	})
}

var errNotDeployed = errors.New("the engine's workloads are gone from the cluster: run `space up`")

func (c *Cluster) pending(ctx context.Context) (pending []rollout, err error) {
	workloads, err := c.workloads(ctx)
	if err != nil {
		return nil, err
	} else if len(workloads) == 0 {
		return nil, errNotDeployed
	}
	rollouts, err := c.rollouts(ctx, workloads)
	for _, rollout := range rollouts {
		if rollout.Problem != "" {
			pending = append(pending, rollout)
		}
	}
	return pending, err
}

func summary(pending []rollout) string {
	var names []string
	for _, rollout := range pending {
		if rollout.severity >= failing || len(pending) == 1 {
			return rollout.Name + ": " + rollout.Problem
		}
		names = append(names, rollout.Name)
	}
	return "waiting for " + strings.Join(names, ", ")
}

// stuckWatch records when each problem was first seen. Another ready pod counts as progress, and restarts the timeout.
type stuckWatch map[stuckKey]time.Time

type stuckKey struct {
	component string
	ready     int
	severity  severity
}

// observe returns the most severe of the rollouts that have timed out.
func (w stuckWatch) observe(pending []rollout, now time.Time) (worst rollout, found bool) {
	for _, r := range pending {
		key := stuckKey{r.Name, r.Ready, r.severity}
		if _, seen := w[key]; !seen {
			w[key] = now
		}
		// The other components wait for the database, so it is the likelier cause.
		worse := !found || r.severity > worst.severity || r.severity == worst.severity && r.Name == string(Postgres)
		if now.Sub(w[key]) >= r.severity.timeout() && worse {
			worst, found = r, true
		}
	}
	return worst, found
}

const linesReported = 15

// explain returns the error for a stuck rollout, with any warnings and log lines that can be read.
func (c *Cluster) explain(ctx context.Context, stuck rollout) error {
	report := []string{fmt.Sprintf("the component %s is stuck: %s", stuck.Name, stuck.Problem)}
	podName := stuck.pod.Metadata.Name
	if podName != "" {
		report = append(report, fmt.Sprintf("Pod: %s/%s", c.namespace, termtext.Line(podName)))
	}
	report = append(report, c.warnings(ctx, Role(stuck.Name).objectName(), podName, "data-"+podName)...)
	if podName != "" {
		var lines []string
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		_ = c.readLog(ctx, podName, logQuery(false, linesReported), func(line logLine) { lines = append(lines, "  "+line.text) })
		if len(lines) > 0 {
			report = append(append(report, "Its last lines:"), lines...)
		}
	}
	report = append(report, "Fix the cause and run `space up` again. `space logs --engine` has every component's log.")
	return errors.New(strings.Join(report, "\n"))
}

// warnings returns the last event of each reason about the named objects. The event of a volume claim says why it is unbound.
func (c *Cluster) warnings(ctx context.Context, names ...string) (lines []string) {
	for _, name := range names {
		if name == "" {
			continue
		}
		events, _ := list[event](ctx, c, kindEvent, metav1.ListOptions{FieldSelector: "involvedObject.name=" + name})
		seen := map[string]bool{}
		for i := len(events) - 1; i >= 0; i-- {
			event := events[i]
			if !seen[event.Reason] && (event.Type == "Warning" || strings.HasPrefix(name, "data-")) {
				seen[event.Reason] = true
				lines = append(lines, termtext.Line(event.Reason+": "+event.Message))
			}
		}
	}
	return lines
}
