package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"example.com/space/cli/internal/relay"
	"example.com/space/cli/internal/tty"
	"example.com/space/engine"
	"example.com/space/engine/client"
	"example.com/space/templates"
)

type runOptions struct {
	create createFlags
	exec   execFlags
	localFlags
	// remove also deletes a sandbox whose command runs in the background, once that ends.
	remove bool
}

func newRunCommand(app *app) *cobra.Command {
	var options runOptions
	var entrypoint string
	cmd := &cobra.Command{
		Use:   "run [TEMPLATE] [flags] [-- COMMAND...]",
		Short: "Run a command in a new sandbox, then delete it",
		Long: `Run a command in a new sandbox, delete the sandbox, and exit with the command's exit code. Without COMMAND,
run the template's ENTRYPOINT and CMD.
The sandbox is kept if you detach, or with -d, which prints its id. It is also kept if its --workspace has
changes or commits, for space diff and space apply. If it has only other new files, such as ignored ones, it
is deleted, and space recover can restore it for 24 hours.`,
		Example: `  space run -- uname -r
  space run --memory 2g -e TOKEN --timeout 5m -- python -c 'print(6 * 7)'
  space run -i -- python - < script.py
  space run --workspace . -- python -m unittest
  space run my-app`,
		Args:        cobra.ArbitraryArgs, // splitCommand checks them
		Annotations: map[string]string{processAnnotation: startsProcess},
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			options.create.template, options.exec.command, err = splitCommand(cmd, args)
			if err != nil {
				return err
			}
			if entrypoint != "" {
				options.exec.command = slices.Insert(options.exec.command, 0, entrypoint)
			}
			if options.remove && options.exec.detach && options.workspace != "" {
				return usageErrorf("--rm with -d would delete the workspace's changes before they are applied: leave out --rm")
			}
			return app.inForeground(cmd.Context(), func(f *foreground) (err error) {
				if len(options.exec.command) == 0 {
					if options.exec.command, err = app.defaultCommand(f.ctx, options.create.template); err != nil {
						return err
					}
				}
				return runInNewSandbox(f, options, relay.Command)
			})
		},
	}
	cmd.Flags().SetInterspersed(false)
	options.create.addTo(cmd.Flags())
	options.addLocalTo(cmd.Flags())
	options.exec.addTo(cmd.Flags())
	cmd.Flags().BoolVar(&options.remove, "rm", false, "delete the sandbox when the command ends, even with -d or after a detach")
	cmd.Flags().StringVar(&entrypoint, "entrypoint", "", "run this `PROGRAM`, with COMMAND as its arguments")
	return cmd
}

// defaultCommand returns a template's ENTRYPOINT and CMD.
func (a *app) defaultCommand(ctx context.Context, ref string) ([]string, error) {
	if ref == "" {
		return nil, usageErrorf("COMMAND is missing: put it after --, as in `space run -- ls`")
	}
	api, err := a.client()
	if err != nil {
		return nil, err
	}
	template, err := api.Template(ctx, ref)
	switch code := engine.CodeOf(err); {
	case code == engine.CodeNotFound && slices.Contains(templates.StockNames(), ref): // none of them has a command
	case code == engine.CodeNotFound || code == engine.CodeInvalidRequest:
		return nil, fmt.Errorf("%w\nIf it is the command, put -- before it, as in `space run -- %s`", err, ref)
	case err != nil:
		return nil, err
	}
	command := slices.Concat(template.Manifest.Config.Entrypoint, template.Manifest.Config.Cmd)
	if len(command) == 0 {
		return nil, usageErrorf("COMMAND is missing, and %s has no ENTRYPOINT or CMD: give one, as in `space run %[1]s -- ls`", ref)
	}
	return command, nil
}

// runInNewSandbox makes three requests and waits for no operation: the engine holds the command until its sandbox runs.
func runInNewSandbox(f *foreground, options runOptions, role relay.Role) error {
	create, err := options.create.request()
	if err != nil {
		return err
	}
	create.GenerateName = options.exec.detach && create.Name == "" // so that the command sees the hostname that stays
	command, err := options.exec.request(f.app, create.Env)
	if err != nil {
		return err
	}
	parts, err := f.app.prepareLocalParts(f.ctx, options.localFlags)
	if err != nil {
		return err
	}
	defer parts.close()
	upload := parts.upload
	in, creation, err := f.app.startCreating(f.ctx, create, client.NoWait())
	if engine.ReasonOf(err) == engine.ReasonNoTemplate && options.create.template != "" {
		return fmt.Errorf("%w\nIf %.80q is the command, put -- before it", err, create.Template)
	}
	if err != nil {
		return err
	}
	if options.remove && upload == nil {
		command.Tag = engine.RemoveTag(in.id)
	}
	f.keptName = sync.OnceValue(func() string { return in.generateName(f.ctx) })
	keep := false
	var hasNewFiles func(context.Context) bool // set once the sandbox has its workspace
	defer func() {
		recoverable := false
		if !keep && hasNewFiles != nil {
			keep, recoverable = f.checkWork(in, hasNewFiles)
		}
		if keep {
			if command.Tag == "" {
				f.app.Noticef("The sandbox is kept. To delete it: space rm %s", f.keptName())
			}
			return
		}
		if f.app.discard(f.ctx, in, create.Volumes); hasNewFiles != nil {
			f.app.sweepWorkspaces(f.ctx)
		}
		if recoverable {
			f.app.Noticef("The sandbox has new files that space diff does not show. To get it back within 24 hours: space recover %s",
				cmp.Or(create.Name, engine.ShortID(in.id)))
		}
	}()
	if upload != nil {
		if _, err := in.api.Wait(f.ctx, creation); err != nil {
			return fmt.Errorf("cannot create the sandbox: %w", err)
		}
	}
	if err := f.app.deliverLocalParts(f.ctx, parts, in); err != nil {
		return err
	}
	if parts.listeners.Close(); upload != nil {
		hasNewFiles = upload.WatchForNewFiles(f.ctx, in.api.Files(in.id))
	}
	if options.exec.detach {
		err = spawnAndReport(f, in, command)
		keep = err == nil
	} else {
		err = f.exec(in, command, role)
		keep = errors.Is(err, tty.ErrDetached)
	}
	if _, refused := errors.AsType[*engine.Error](err); refused {
		if operation, lookupErr := in.api.Operation(f.ctx, creation.OperationID); lookupErr == nil && operation.Err() != nil {
			return fmt.Errorf("cannot create the sandbox: %w", operation.Err())
		}
	}
	return detachIsSuccess(err)
}

// generateName gives the sandbox a readable name, unless it has one. It returns the label to use from then on.
func (s sandbox) generateName(ctx context.Context) string {
	if s.label != string(s.id) {
		return s.label
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	if updated, err := s.api.UpdateSandbox(ctx, s.id, engine.UpdateSandbox{GenerateName: true}); err == nil {
		return updated.Label()
	}
	return s.label
}

func spawnAndReport(f *foreground, in sandbox, command engine.CreateCommand) error {
	process, err := f.spawn(in, command)
	if err != nil {
		return err
	}
	if _, err := fmt.Fprintln(f.app.Out, in.id); err != nil {
		return err
	}
	f.app.Noticef("Running in the background. To attach: space attach %s %s", f.keptName(), process)
	return nil
}

// unmountTimeout covers the clean shutdown of a guest that has volumes.
const unmountTimeout = 2 * time.Minute

// discard starts deleting a temporary sandbox, even if ctx has ended. It waits only if the sandbox has volumes, so that
// the next command finds them detached.
func (a *app) discard(ctx context.Context, unwanted sandbox, volumes []engine.VolumeMount) {
	timeout := cleanupTimeout
	if len(volumes) > 0 {
		timeout = unmountTimeout
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	// A key would cost two more commits, and a repeated delete does no harm.
	deletion, err := unwanted.api.DeleteSandbox(ctx, unwanted.id, client.NoWait(), client.IdempotencyKey(""))
	if err == nil && len(volumes) > 0 {
		_, err = unwanted.api.Wait(ctx, deletion)
	}
	if err != nil && engine.CodeOf(err) != engine.CodeNotFound {
		a.Noticef("space: the sandbox is left behind, since %v\nTo delete it: space rm %s", err, unwanted.id)
	}
}
