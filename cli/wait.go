package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/space/cli/internal/flagvalue"
	"example.com/space/engine"
	"example.com/space/engine/lib/termtext"
)

// awaitableStates excludes transient states, because the event stream may skip them.
var awaitableStates = []engine.SandboxState{engine.StateRunning, engine.StatePaused,
	engine.StateSuspended, engine.StateFailed, engine.StateDeleted}

var errWaitTimedOut = errors.New("timed out")

type waitOptions struct {
	selector selector
	state    engine.SandboxState
	port     engine.Port
	process  string
	timeout  flagvalue.Duration
	json     bool
}

func newWaitCommand(app *app) *cobra.Command {
	options := waitOptions{state: engine.StateRunning}
	cmd := &cobra.Command{
		Use:   "wait SANDBOX...",
		Short: "Wait for a sandbox's state, a port or a process",
		Long: `Wait until each sandbox reaches a state, and print it when it does. Waiting for a state does not wake a
sandbox. The wait fails immediately if a sandbox fails or is deleted instead. It continues across a
restart of the engine.
--port waits until a TCP port accepts a connection, which wakes a paused or suspended sandbox.
--process waits for a command to end, and exits with its exit code, or with 125 if that is unknown.`,
		Example: `  space wait dev
  space wait dev --port 8000 --timeout 30s
  space wait dev --process "$(space exec dev -d -- python -m unittest)"
  space wait --label team=search --for deleted`,
		RunE: func(cmd *cobra.Command, args []string) error {
			flags := cmd.Flags()
			goals := slices.DeleteFunc([]string{"for", "port", "process"}, func(name string) bool { return !flags.Changed(name) })
			switch {
			case len(goals) > 1:
				return usageErrorf("--%s and --%s cannot be used together: give one", goals[0], goals[1])
			case flags.Changed("process") && len(args) != 1:
				return usageErrorf("--process needs one SANDBOX, and an id or a pid from `space ps -a SANDBOX`")
			}
			return runWait(cmd.Context(), app, args, options)
		},
	}
	cmd.Flags().Func("for", "the `STATE`: running (the default), paused, suspended, failed or deleted", options.setState)
	cmd.Flags().Func("port", "wait until something listens on this `PORT`", func(text string) (err error) {
		options.port, err = engine.ParsePort(text)
		return err
	})
	cmd.Flags().StringVar(&options.process, "process", "", "wait for this `PROCESS` to end")
	cmd.Flags().Var(&options.timeout, "timeout", "give up after this long, like 30s, and exit with 124")
	options.selector.addInPlaceOfNames(cmd)
	addJSONFlag(cmd, &options.json)
	_ = cmd.RegisterFlagCompletionFunc("for", completeWords(awaitableStates...)) // It fails only for a flag that does not exist.
	return cmd
}

func (o *waitOptions) setState(text string) error {
	if o.state = engine.SandboxState(strings.ToLower(text)); !slices.Contains(awaitableStates, o.state) {
		return errors.New("choose running, paused, suspended, failed or deleted")
	}
	return nil
}

// goal returns the end of the phrase "waiting for dev ...".
func (o waitOptions) goal() string {
	switch {
	case o.process != "":
		return "to end process " + o.process
	case o.port != 0:
		return fmt.Sprintf("to listen on port %d", o.port)
	default:
		return "to be " + string(o.state)
	}
}

// waiter tracks the sandboxes that are still pending, and those that have reached the goal.
type waiter struct {
	*app
	waitOptions
	pending []sandbox
	arrived []awaited
}

// awaited is the JSON output for one sandbox.
type awaited struct {
	ID       engine.SandboxID    `json:"id"`
	State    engine.SandboxState `json:"state,omitempty"`
	Port     engine.Port         `json:"port,omitempty"`
	Process  engine.ProcessID    `json:"process_id,omitempty"`
	ExitCode *int                `json:"exit_code,omitempty"`
}

func runWait(ctx context.Context, app *app, refs []string, options waitOptions) error {
	if options.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, time.Duration(options.timeout), errWaitTimedOut)
		defer cancel()
	}
	w := &waiter{app: app, waitOptions: options, arrived: []awaited{}}
	err := w.wait(ctx, refs)
	_, reported := errors.AsType[exitStatus](err)
	switch {
	case err == nil || reported:
	case errors.Is(context.Cause(ctx), errWaitTimedOut):
		app.printError(fmt.Errorf("gave up after %s, waiting for %s: `space ls` shows the current states",
			options.timeout, w.outstanding()))
		err = exitStatus(engine.ExitCodeTimedOut)
	case options.process != "" && ctx.Err() == nil:
		app.printError(err)
		err = exitStatus(exitSpaceFailed)
	}
	if options.json {
		return errors.Join(err, app.JSON(w.arrived))
	}
	return err
}

func (w *waiter) wait(ctx context.Context, named []string) error {
	refs, err := w.selector.choose(ctx, w.app, named)
	if err != nil {
		return err
	}
	if len(refs) == 0 && w.state != engine.StateDeleted {
		return exitStatus(exitFailure)
	}
	for _, ref := range refs {
		switch found, err := w.findSandbox(ctx, ref); {
		case engine.CodeOf(err) == engine.CodeNotFound && w.state == engine.StateDeleted:
			w.Noticef("There is no sandbox %.80q.", ref)
		case err != nil:
			return err
		case w.index(found.id) < 0:
			w.pending = append(w.pending, found)
		}
	}
	switch {
	case len(w.pending) == 0:
		return nil
	case w.process != "":
		return w.awaitProcess(ctx, w.pending[0])
	case w.port != 0:
		return w.awaitPort(ctx)
	default:
		return w.awaitState(ctx)
	}
}

func (w *waiter) index(id engine.SandboxID) int {
	return slices.IndexFunc(w.pending, func(s sandbox) bool { return s.id == id })
}

func (w *waiter) arrive(result awaited) {
	i := w.index(result.ID)
	if !w.json && w.process == "" {
		fmt.Fprintln(w.Out, termtext.Line(w.pending[i].label))
	}
	w.pending, w.arrived = slices.Delete(w.pending, i, i+1), append(w.arrived, result)
}

func (w *waiter) outstanding() string {
	if len(w.pending) == 0 {
		return "the engine to answer"
	}
	labels := make([]string, len(w.pending))
	for i, s := range w.pending {
		labels[i] = s.label
	}
	return strings.Join(labels, ", ") + " " + w.goal()
}
