package kind

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"example.com/space/cluster/internal/home"
	"example.com/space/cluster/internal/local"
	"example.com/space/cluster/internal/step"
	"example.com/space/cluster/internal/sudo"
)

const stopTimeout = 2 * time.Minute

// Down deletes the cluster. It needs root to purge, or if the runtime does.
func (m Mode) Down(ctx context.Context, record home.Record, purge bool, root sudo.Caller) (err error) {
	task := Task{RootTask: local.RootTask{Home: m.Files, Record: record}, Purge: purge}
	if record.StartedInBoot != "" {
		task.Runtime, err = m.Runtime(ctx, record, true)
		uninstalled := errors.Is(err, errNotInstalled) && record.StartedInBoot != local.BootID()
		if err != nil && !uninstalled {
			return fmt.Errorf("the cluster cannot be deleted, because %w\nFix that, then run the command again", err)
		}
	} else if !purge || !local.Exists(m.Files.EngineDir()) {
		return nil
	}
	purpose := ""
	if task.Purge {
		purpose = "delete the engine's data"
	} else if task.Runtime.NeedsRoot {
		purpose = "run " + string(task.Runtime.Program)
	}
	_, err = task.do(ctx, root, purpose)
	return err
}

func (r *run) down(ctx context.Context) error {
	if r.Runtime.Program != "" {
		if err := r.removeCluster(ctx); err != nil {
			return err
		}
	}
	if err := r.save(func(record *home.Record) { record.StartedInBoot = "" }); err != nil {
		return err
	}
	return step.Run(ctx, r.report, step.Step{Name: "Delete the engine's data", Skip: !r.Purge, Run: func(context.Context) (string, error) {
		return "", os.RemoveAll(r.Home.EngineDir())
	}})
}

// removeCluster stops what still runs as cleanly as it can, and deletes the nodes.
func (r *run) removeCluster(ctx context.Context) error {
	names, err := r.nodes.list(ctx)
	if err != nil {
		return err
	}
	mayRun := !r.Purge && r.Record.StartedInBoot == local.BootID() && slices.ContainsFunc(names, func(name string) bool {
		return r.nodes.runs(ctx, name)
	})
	// If the node is not running, another program may have its port, and must not receive the token.
	controlPlaneUp := mayRun && local.Exists(r.Home.Kubeconfig()) && r.nodes.controlPlaneRuns(ctx)
	nodes, deployed := r.Record.Kind.Nodes, r.Record.Kind.Deployed
	// From here on the cluster is unusable, so `space up` replaces it if this is interrupted.
	if err := r.save(func(record *home.Record) { record.Kind.Nodes, record.Kind.Deployed = "", "" }); err != nil {
		return err
	}
	err = step.Run(ctx, r.report,
		r.bestEffort(local.ShutdownStep(false), mayRun, "running sandboxes lose their processes, and possibly their latest writes",
			func(ctx context.Context) error {
				return r.suspendSandboxes(ctx, controlPlaneUp)
			}),
		r.bestEffort("Stop the database", controlPlaneUp, "it will recover from its log", func(ctx context.Context) error {
			ctx, cancel := context.WithTimeout(ctx, stopTimeout)
			defer cancel()
			cluster, err := connect(r.Home)
			if err != nil {
				return err
			}
			return cluster.Stop(ctx)
		}),
		step.Step{Name: "Delete the cluster", Skip: len(names) == 0, Run: func(ctx context.Context) (string, error) {
			return r.nodes.name, r.nodes.delete(ctx)
		}},
	)
	if local.RefusedToStop(err) {
		return errors.Join(err, r.save(func(record *home.Record) { record.Kind.Nodes, record.Kind.Deployed = nodes, deployed }))
	}
	if err != nil {
		return err
	}
	return errors.Join(r.nodes.deleteNetwork(ctx), os.RemoveAll(r.Home.Kubeconfig()))
}

// bestEffort returns a step whose failure is reported, with its cost, and does not stop later steps.
func (r *run) bestEffort(name string, wanted bool, cost string, try func(context.Context) error) step.Step {
	return step.Step{Name: name, Skip: !wanted, Run: func(ctx context.Context) (string, error) {
		err := try(ctx)
		if err == nil || ctx.Err() != nil {
			return "", ctx.Err()
		}
		if local.RefusedToStop(err) {
			return "", err
		}
		r.report.Note(fmt.Sprintf("Continuing without a clean stop, so %s: %v", cost, err))
		return "not cleanly", nil
	}}
}
