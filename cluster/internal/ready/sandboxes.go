package ready

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/space/cluster/internal/step"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

const (
	sandboxPoll = 200 * time.Millisecond
	// timeout restarts whenever a sandbox has resumed.
	timeout = 10 * time.Minute
)

// Watch follows the sandboxes of an engine that has just been started.
type Watch struct {
	api   *client.Client
	since time.Time
	// expected holds the sandboxes that were seen starting or restoring.
	expected map[engine.SandboxID]bool
	// reporting holds the workers that reported recently. The engine itself waits longer before it declares one lost.
	reporting map[engine.WorkerID]bool
}

// WatchSandboxes records which sandboxes are starting or restoring. since is a time before the engine was started.
func WatchSandboxes(ctx context.Context, api *client.Client, since time.Time) (*Watch, error) {
	w := &Watch{api: api, since: since, expected: map[engine.SandboxID]bool{}}
	return w, w.expect(ctx)
}

func (w *Watch) refresh(ctx context.Context) ([]engine.Sandbox, error) {
	nodes, err := w.api.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	w.reporting = map[engine.WorkerID]bool{}
	for _, node := range nodes {
		w.reporting[node.ID] = node.Ready
	}
	return w.api.Sandboxes(ctx)
}

func (w *Watch) expect(ctx context.Context) error {
	sandboxes, err := w.refresh(ctx)
	for _, sandbox := range sandboxes {
		if w.starting(sandbox) {
			w.expected[sandbox.ID] = true
		}
	}
	return err
}

// Await waits until no sandbox is starting, and returns how many run. It reports each one that did not resume intact.
func (w *Watch) Await(ctx context.Context, report step.Reporter) (result string, err error) {
	if err := w.expect(ctx); err != nil { // a worker may have reported since
		return "", err
	}
	var sandboxes []engine.Sandbox
	left, advanced := 0, time.Now()
	err = step.Poll(ctx, sandboxPoll, func() (bool, error) {
		if sandboxes, err = w.refresh(ctx); err != nil {
			return false, err
		}
		waiting := labels(sandboxes, func(s engine.Sandbox) bool { return w.expected[s.ID] && w.starting(s) })
		if len(waiting) != left {
			left, advanced = len(waiting), time.Now()
			report.Detail(fmt.Sprintf("%d remaining", left))
		} else if time.Since(advanced) > timeout {
			return false, fmt.Errorf("after %v, these sandboxes have not resumed: %s\n"+
				"The engine is running: see `space ls` and `space logs --engine`",
				timeout, strings.Join(waiting, ", "))
		}
		return left == 0, nil
	})
	if err != nil {
		return "", err
	}
	for _, note := range w.notes(sandboxes) {
		report.Note(note)
	}
	running := labels(sandboxes, func(s engine.Sandbox) bool { return s.State == engine.StateRunning && !w.stranded(s) })
	if running != nil {
		return fmt.Sprintf("%d running", len(running)), nil
	}
	return "none to run", nil
}

// notes returns a line for each problem, with the sandboxes that it affects.
func (w *Watch) notes(sandboxes []engine.Sandbox) (notes []string) {
	affected := map[string][]string{}
	for _, sandbox := range sandboxes {
		if problem := w.problem(sandbox); problem != "" {
			affected[problem] = append(affected[problem], sandbox.Label())
		}
	}
	for problem, names := range affected {
		notes = append(notes, problem+": "+strings.Join(names, ", "))
	}
	slices.Sort(notes)
	return notes
}

func (w *Watch) problem(s engine.Sandbox) string {
	switch {
	case w.stranded(s):
		return fmt.Sprintf("Left on the worker %s, which is not responding (see `space node ls`)", s.Worker)
	case s.State == engine.StateFailed && (w.expected[s.ID] || s.UpdatedAt.After(w.since)):
		return "Failed to resume (`space inspect` says why, and `space restart` tries again)"
	case s.State == engine.StateSuspended && w.expected[s.ID]:
		return "Still suspended (`space wake` tries again)"
	case s.ProcessesLost != nil && s.ProcessesLost.At.After(w.since):
		return fmt.Sprintf("Restarted with files but without processes (%s)", s.ProcessesLost.Reason)
	default:
		return ""
	}
}

func (w *Watch) starting(s engine.Sandbox) bool {
	return (s.State == engine.StateStarting || s.State == engine.StateRestoring) && !w.stranded(s)
}

func (w *Watch) stranded(s engine.Sandbox) bool { return s.Worker != "" && !w.reporting[s.Worker] }

func labels(sandboxes []engine.Sandbox, wanted func(engine.Sandbox) bool) (found []string) {
	for _, sandbox := range sandboxes {
		if wanted(sandbox) {
			found = append(found, sandbox.Label())
		}
	}
	return found
}
