package kubecontext

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"example.com/space/cluster/internal/home"
	"example.com/space/cluster/internal/local"
	"example.com/space/cluster/internal/step"
	"example.com/space/cluster/internal/sudo"
	"example.com/space/engine"
)

// Down removes the engine's pods. It needs no root.
func (m Mode) Down(ctx context.Context, record home.Record, purge bool, root sudo.Caller) error {
	t, err := loadTarget(m.Files)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if t.CA != "" {
		if err := (&plan{files: m.Files, target: t}).down(ctx, record, purge, root.Report); err != nil {
			return err
		}
	}
	record.StartedInBoot = ""
	return m.Files.Save(record)
}

func (p *plan) down(ctx context.Context, record home.Record, purge bool, report step.Reporter) (err error) {
	if p.cluster, err = p.target.connect(); err == nil {
		p.state, err = p.cluster.State(ctx)
	}
	if err != nil {
		return fmt.Errorf("read the engine's state in %s: %w\nIf that cluster no longer exists, delete %s", p.target, err, p.files.Dir)
	}
	if p.state.Secrets.CA.Certificate != p.target.CA {
		report.Note(fmt.Sprintf("This home's engine is no longer in %s, so nothing there was touched.", p.target))
		return nil
	}
	running, err := p.cluster.Components(ctx)
	if err != nil {
		return err
	}
	// Only a running worker can empty its node's folder.
	needsWorkers := purge && p.state.HasData && (len(running) == 0 || p.target.Halted)
	stopped := len(running) == 0 && !needsWorkers
	err = step.Run(ctx, report,
		step.Step{Name: "Start the workers, to delete their disks", Skip: !needsWorkers, Run: func(ctx context.Context) (string, error) {
			err := p.start(ctx, report)
			if err == nil {
				err = p.awaitReachable(ctx, &record, report)
			}
			return continueAfter(ctx, err, report)
		}},
		step.Step{Name: local.ShutdownStep(purge), Skip: stopped, Run: func(ctx context.Context) (string, error) {
			return continueAfter(ctx, p.shutDown(ctx, record, purge, report), report)
		}},
		step.Step{Name: "Stop the engine", Run: func(ctx context.Context) (string, error) { return "", p.cluster.Stop(ctx) }},
		step.Step{Name: "Delete the engine from the cluster", Skip: !purge, Run: func(ctx context.Context) (string, error) {
			return "", p.cluster.Purge(ctx)
		}},
	)
	if err == nil && purge {
		report.Note(p.describeRemains())
	}
	return err
}

func (p *plan) shutDown(ctx context.Context, record home.Record, purge bool, report step.Reporter) error {
	if err := p.recordEndpoints(ctx, &record); err != nil {
		return err
	}
	p.target.Halted = true
	if err := p.target.save(p.files); err != nil {
		return err
	}
	return local.ShutDown(ctx, record.Connection(), purge, report)
}

// continueAfter turns an error into a note about its consequences, so that a broken engine can still be taken down.
func continueAfter(ctx context.Context, err error, report step.Reporter) (string, error) {
	if err == nil || ctx.Err() != nil {
		return "", ctx.Err()
	}
	if local.RefusedToStop(err) {
		return "", err
	}
	if engine.CodeOf(err) == engine.CodeFailedPrecondition { // The workers have stopped, and have kept something.
		report.Note(fmt.Sprintf("The sandboxes are stopped, but %v", err))
		return "partly on the nodes", nil
	}
	report.Note(fmt.Sprintf("Continuing without a clean stop, so any VMs run until their nodes restart, "+
		"and their disks stay under /var/lib/space there: %v", err))
	return "not cleanly", nil
}

func (p *plan) describeRemains() string {
	settings, database := p.state.Settings, ""
	if settings.Database.URL != "" {
		database = "your database, "
	}
	return fmt.Sprintf("Left for you to delete: %sthe objects in %s (their encryption key is deleted), the images in %s, "+
		"and the namespace %s.",
		database, settings.S3.Bucket, p.target.Registry, settings.Namespace)
}
