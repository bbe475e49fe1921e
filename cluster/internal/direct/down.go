package direct

import (
	"bytes"
	"cmp"
	"context"
	"fmt"

	"example.com/space/cluster/internal/home"
	"example.com/space/cluster/internal/local"
	"example.com/space/cluster/internal/step"
	"example.com/space/cluster/internal/sudo"
	"example.com/space/engine/client"
)

// Down suspends the sandboxes and stops the engine. With purge it also removes the engine's folder. It uses root only if the
// engine cannot do this itself.
func (m Mode) Down(ctx context.Context, record home.Record, purge bool, root sudo.Caller) error {
	files := m.Files
	stopped := false
	if record.StartedInBoot == local.BootID() && local.Answers(ctx, record.Connection()) {
		err := step.Run(ctx, root.Report, step.Step{Name: local.ShutdownStep(purge), Run: func(ctx context.Context) (string, error) {
			return "", shutdown(ctx, files, record.Connection(), purge, root.Report)
		}})
		if ctx.Err() != nil || local.RefusedToStop(err) {
			return cmp.Or(ctx.Err(), err)
		}
		if stopped = err == nil; !stopped {
			root.Report.Note(fmt.Sprintf("The engine did not stop by itself: %v", err))
		}
	}
	if !stopped && mayHaveVMs(files, record) || purge && local.Exists(files.EngineDir()) {
		beside, _ := local.FindPrograms() // needed only if the installed spaced is missing
		task := Task{RootTask: local.RootTask{Home: files, Record: record}, Stop: &StopTask{Purge: purge, Programs: beside}}
		if _, err := sudo.Call(ctx, root, "clean up after the engine", AsRoot, task); err != nil {
			return err
		}
	}
	record.StartedInBoot = ""
	return files.Save(record)
}

// mayHaveVMs is false only if nothing of the engine can be running or mounted.
func mayHaveVMs(files home.Home, record home.Record) bool {
	return record.StartedInBoot == local.BootID() && local.Exists(files.Spaced()) || Running(files)
}

// shutdown has the engine suspend its sandboxes, and waits for it to exit.
func shutdown(ctx context.Context, files home.Home, connection client.Config, purge bool, report step.Reporter) error {
	running, err := findProcess(files)
	if err != nil {
		return err
	}
	defer running.close()
	// Where /proc hides root's processes, there is none to wait for.
	if err := local.ShutDown(ctx, connection, purge, report); err != nil || running == nil {
		return err
	}
	return running.wait(ctx)
}

// StopTask takes down an engine that does not answer.
type StopTask struct {
	Purge    bool
	Programs local.Programs
}

func (s StopTask) run(ctx context.Context, task Task, report step.Reporter) error {
	return step.Run(ctx, report,
		step.Step{Name: local.ShutdownStep(false), Skip: s.Purge, Run: func(ctx context.Context) (string, error) {
			return stopSandboxes(ctx, task, s.Programs, report)
		}},
		step.Step{Name: "Remove the sandboxes and the engine", Skip: !s.Purge, Run: func(ctx context.Context) (string, error) {
			return "", clean(ctx, task.Home, s.Programs, true)
		}},
	)
}

// stopSandboxes starts the engine again if it must, since only the engine can suspend them.
func stopSandboxes(ctx context.Context, task Task, beside local.Programs, report step.Reporter) (string, error) {
	endpoints, err := ensureServing(ctx, task.Home, task.Record)
	if err == nil {
		err = shutdown(ctx, task.Home, endpoints.connection(task.Record.Token), false, report)
	}
	if err == nil || ctx.Err() != nil {
		return "", ctx.Err()
	}
	if local.RefusedToStop(err) {
		return "", err
	}
	report.Note(fmt.Sprintf("Killing the VMs that were not suspended. Their processes are lost, and possibly their latest writes: %v", err))
	return "not cleanly", clean(ctx, task.Home, beside, false)
}

func clean(ctx context.Context, files home.Home, beside local.Programs, purge bool) error {
	if _, err := terminateEngine(ctx, files); err != nil {
		return err
	}
	files = runsFrom(files)
	args := []string{"clean", "--data-dir", files.EngineDir()}
	if purge {
		args = append(args, "--purge")
	}
	// Prefer the spaced that created the folder. The one beside space is the fallback if that is missing or broken.
	var failure error
	for _, spaced := range []string{files.Spaced(), beside.Spaced} {
		if !local.Exists(spaced) {
			continue
		}
		out, err := engineCommand(ctx, spaced, args...).CombinedOutput()
		if err == nil || ctx.Err() != nil {
			return ctx.Err()
		}
		failure = fmt.Errorf("`spaced clean` failed (%w): %s\nFix that, then run the command again", err, bytes.TrimSpace(out))
	}
	if failure == nil {
		_, failure = local.FindPrograms()
	}
	return failure
}
