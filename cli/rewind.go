package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"example.com/space/cli/internal/agent"
	"example.com/space/cli/internal/timeline"
	"example.com/space/cli/internal/workspace"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

type rewindOptions struct {
	turn            *engine.Turn
	undo, yes, json bool
}

func newRewindCommand(app *app) *cobra.Command {
	var options rewindOptions
	cmd := &cobra.Command{
		Use:   "rewind [SANDBOX] [TURN]",
		Short: "Put the whole machine back to the end of a turn",
		Long: `Put a sandbox's files, processes and conversation back to the end of TURN, or else to before the last turn. An
attached agent carries on from there. Without SANDBOX, use the current folder's.
The present state is checkpointed first, so --undo returns to it. The agent keeps its login, and your own edits
since then are sent again. What has left the sandbox, such as a push or an apply, is not undone.`,
		Example: `  space rewind
  space rewind 3
  space rewind fix-2 --undo`,
		RunE: app.withClient(func(ctx context.Context, api *client.Client, args []string) error {
			if last := len(args) - 1; last == 1 || last == 0 && strings.Trim(args[0], "0123456789") == "" {
				if err := setTurn(&options.turn)(args[last]); err != nil {
					return usageError{err}
				}
				args = args[:last]
			}
			if options.undo && options.turn != nil {
				return usageErrorf("--undo cannot be used with TURN")
			}
			found, err := findOrOnlyHere(ctx, api, firstOrEmpty(args))
			if err != nil {
				return err
			}
			return rewind{app: app, rewindOptions: options, api: api, sandbox: found}.run(ctx)
		}),
	}
	cmd.Flags().BoolVar(&options.undo, "undo", false, "return to the state before the last rewind")
	cmd.Flags().BoolVarP(&options.yes, "yes", "y", false, "rewind even if the present state cannot be checkpointed")
	addJSONFlag(cmd, &options.json)
	return cmd
}

type rewind struct {
	*app
	rewindOptions
	api     *client.Client
	sandbox engine.Sandbox
}

// rewound is the JSON output of rewind.
type rewound struct {
	Turn engine.Turn `json:"turn"`
	// Undo is the checkpoint of the state before.
	Undo *engine.Turn `json:"undo,omitempty"`
	// Hosts are those that the undone turns reached, other than the agent's.
	Hosts []string `json:"hosts,omitempty"`
}

// guestTimeout is how long a hung guest can hold up the steps before its rewind.
const guestTimeout = 30 * time.Second

func (r rewind) run(ctx context.Context) error {
	history, err := timeline.Load(ctx, r.api, r.sandbox.ID)
	if err != nil {
		return err
	}
	asking, cancel := context.WithTimeout(ctx, guestTimeout)
	defer cancel()
	files := r.api.Files(r.sandbox.ID)
	prompt, midTurn := agent.OpenTurn(asking, files)
	target, err := r.target(history, midTurn)
	if err != nil {
		return err
	}
	note, _ := noteIn[agentNote](r.sandbox, agentAnnotation)
	restoreLogins := saveLogins(asking, files, note.Logins)
	result := rewound{Turn: target.Checkpoint.Turn}
	before, err := timeline.Recorder{API: r.api, Sandbox: r.sandbox.ID}.Record(ctx, engine.Checkpoint{Kind: engine.CheckpointRewind, RewoundTo: &result.Turn, Prompt: prompt})
	if err == nil {
		result.Undo, history = &before.Checkpoint.Turn, append(history, before)
	} else if err := r.Confirm(ctx, fmt.Sprintf("The present state cannot be checkpointed: %v\nRewind anyway, with no undo?", err), r.yes); err != nil {
		return err
	}
	// From here on, an interruption would leave the sandbox with an old login.
	ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), 10*time.Minute)
	defer cancel()
	started, err := r.api.RollbackSandbox(ctx, r.sandbox.ID, engine.Rollback{Snapshot: string(target.ID)})
	if err == nil {
		_, err = r.api.Wait(ctx, started)
	}
	if err != nil && result.Undo != nil && !errors.Is(err, client.ErrUnreachable) {
		_ = r.api.DeleteSnapshot(ctx, before.ID) // it would say that the sandbox went back
	}
	if err != nil {
		return fmt.Errorf("cannot rewind %s: %w", r.sandbox.Label(), err)
	}
	if err := restoreLogins(ctx); err != nil {
		r.Noticef("space: the agent may have to log in again: %v", err)
	}
	kept := history.Lineage(&result.Turn)
	for _, undone := range history.Lineage(cmp.Or(result.Undo, history.Position())) {
		if !kept.Has(undone.Checkpoint.Turn) {
			result.Hosts = append(result.Hosts, undone.Checkpoint.Hosts...)
		}
	}
	slices.Sort(result.Hosts)
	result.Hosts = slices.DeleteFunc(slices.Compact(result.Hosts), func(host string) bool { return slices.Contains(note.Hosts, host) })
	return r.report(ctx, result)
}

// target is, with no choice of the user's, the checkpoint before the last turn. A turn that is under way counts.
func (r rewind) target(history timeline.Timeline, midTurn bool) (engine.Snapshot, error) {
	lineage := history.Lineage(history.Position())
	lastTurn := slices.IndexFunc(lineage, func(s engine.Snapshot) bool { return s.Checkpoint.Kind == engine.CheckpointTurn })
	switch {
	case r.turn != nil:
		return history.Find(*r.turn)
	case r.undo:
		for _, checkpoint := range slices.Backward(history) {
			if checkpoint.Checkpoint.Kind == engine.CheckpointRewind {
				return checkpoint, nil
			}
		}
		return engine.Snapshot{}, fmt.Errorf("%s has no rewind to undo", r.sandbox.Label())
	case midTurn && len(lineage) > 0:
		if lineage[0].Checkpoint.Kind == engine.CheckpointRewind && len(lineage) > 1 { // that has the same turn under way
			return lineage[1], nil
		}
		return lineage[0], nil
	case lastTurn >= 0 && lastTurn+1 < len(lineage):
		return lineage[lastTurn+1], nil
	default:
		return engine.Snapshot{}, fmt.Errorf("%s has no turn to undo: `space history` lists its checkpoints", r.sandbox.Label())
	}
}

// saveLogins returns a function that makes the files what they are now. A login that cannot be read is left to the rewind.
func saveLogins(ctx context.Context, files *client.Files, paths []string) func(context.Context) error {
	const maxBytes = 1 << 20
	contents := map[string][]byte{}
	for _, path := range paths {
		if file, err := files.Open(ctx, path); engine.CodeOf(err) == engine.CodeNotFound {
			contents[path] = nil
		} else if err == nil {
			if content, err := io.ReadAll(io.LimitReader(file, maxBytes)); err == nil {
				contents[path] = content
			}
			_ = file.Close()
		}
	}
	return func(ctx context.Context) (failures error) {
		for path, content := range contents {
			var err error
			if content == nil {
				err = files.Remove(ctx, path, false)
			} else {
				_, err = files.Write(ctx, path, bytes.NewReader(content), 0o600)
			}
			if engine.CodeOf(err) != engine.CodeNotFound {
				failures = errors.Join(failures, err)
			}
		}
		return failures
	}
}

func (r rewind) report(ctx context.Context, result rewound) error {
	label := r.sandbox.Label()
	if r.Noticef("%s is back at turn %d.", label, result.Turn); result.Undo != nil {
		r.Noticef("To undo that: space rewind %s --undo", label)
	}
	if len(result.Hosts) > 0 {
		r.Noticef("Not undone: whatever was sent to %s, such as a push.", strings.Join(result.Hosts, ", "))
	}
	if len(r.sandbox.Volumes) > 0 {
		r.Noticef("Not undone: its volumes. Because of them it has booted from the checkpoint's disk, without its processes.")
	}
	if workspace.Has(r.sandbox) {
		if err := r.resendEdits(ctx); err != nil {
			r.Noticef("space: your own edits since then are only in your folder, until `space sync %s` succeeds: %v", label, err)
		}
	}
	if r.json {
		return r.JSON(result)
	}
	return nil
}

func (r rewind) resendEdits(ctx context.Context) error {
	opened, err := openWorkspaceOf(r.api, r.sandbox)
	if err != nil {
		return err
	}
	defer opened.Close()
	synced, err := opened.Sync(ctx, workspace.Skip)
	if len(synced.Written) > 0 {
		r.Noticef("Not undone: %s in your folder since then, which you made or applied. The sandbox has that again.", english.Plural(len(synced.Written), "change", ""))
	}
	return err
}
