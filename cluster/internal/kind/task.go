package kind

import (
	"context"
	"errors"
	"os"

	"example.com/space/cluster/internal/assets"
	"example.com/space/cluster/internal/home"
	"example.com/space/cluster/internal/local"
	"example.com/space/cluster/internal/step"
	"example.com/space/cluster/internal/sudo"
)

// AsRoot does a task that the user cannot.
var AsRoot = sudo.Job[Task, Outcome]{Name: "kind", Work: work}

// Task brings the engine up if it has Start, and otherwise takes it down. It saves the record as it goes.
type Task struct {
	local.RootTask
	// Runtime is zero if there can be no nodes.
	Runtime Runtime
	Start   *Spec
	Purge   bool
}

// Outcome carries an UnsuitableError back from root's process, since the caller handles that error specially.
type Outcome struct{ Unsuitable *UnsuitableError }

// do runs the task as root for that purpose, or as the user if there is none.
func (t Task) do(ctx context.Context, root sudo.Caller, purpose string) (Outcome, error) {
	if purpose == "" {
		return work(ctx, t, root.Report)
	}
	return sudo.Call(ctx, root, purpose, AsRoot, t)
}

// run is a task in progress.
type run struct {
	Task
	nodes  nodes
	cache  *assets.Cache
	report step.Reporter
}

func work(ctx context.Context, task Task, report step.Reporter) (Outcome, error) {
	begin := task.Begin
	if os.Geteuid() != 0 {
		begin = task.Lock
	}
	unlock, err := begin(ctx, report)
	if err != nil {
		return Outcome{}, err
	}
	defer unlock()
	r := &run{Task: task, report: report}
	if task.Runtime.Program != "" {
		if r.nodes, err = openNodes(task.Runtime, task.Home); err != nil {
			return Outcome{}, err
		}
	}
	if task.Start == nil {
		return Outcome{}, r.down(ctx)
	}
	err = r.up(ctx)
	if unsuitable, ok := errors.AsType[UnsuitableError](err); ok && ctx.Err() == nil {
		return Outcome{Unsuitable: &unsuitable}, nil
	}
	return Outcome{}, err
}

func (r *run) save(change func(*home.Record)) error {
	change(&r.Record)
	return r.Home.Save(r.Record)
}
