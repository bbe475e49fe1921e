package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/space/engine"
	"example.com/space/engine/client"
	"example.com/space/engine/lib/retry"
	"example.com/space/engine/lib/termtext"
)

const reconnectPause = 500 * time.Millisecond

type eventsOptions struct {
	sandbox       string
	initial, json bool
}

func newEventsCommand(app *app) *cobra.Command {
	var options eventsOptions
	cmd := &cobra.Command{
		Use:   "events",
		Short: "Follow changes to sandboxes, templates and the engine",
		Long: `Print changes to sandboxes, templates and the engine, until interrupted.
A short-lived state may be skipped, but every operation is shown when it finishes. With --json, the "synced"
event marks the start of the watch. If the connection to the engine is lost, the command reports it on stderr
and reconnects. Changes during the outage are not shown, but --initial prints the current state again.`,
		Example: `  space events --sandbox dev
  space events --json | jq -c 'select(.type == "operation").operation'`,
		RunE: app.withClient(func(ctx context.Context, api *client.Client, _ []string) error {
			var only engine.Sandbox
			if options.sandbox != "" {
				var err error
				if only, err = api.FindSandbox(ctx, options.sandbox); err != nil {
					return err
				}
			}
			return watch(ctx, app, api, client.WatchOptions{Initial: options.initial}, func(change engine.Change) (err error) {
				switch {
				case only.ID != "" && !concerns(change, only.ID):
				case options.json:
					err = app.JSONLine(change)
				case change.Type != engine.ChangeSynced || options.initial:
					err = app.Println(describeChange(change))
				}
				return err
			})
		}),
	}
	cmd.Flags().StringVar(&options.sandbox, "sandbox", "", "show only the events of this `SANDBOX`")
	cmd.Flags().BoolVar(&options.initial, "initial", false, "print the current state of everything first")
	addJSONFlag(cmd, &options.json)
	return cmd
}

// watch passes the engine's changes to handle until ctx ends. After the first successful connection, it reconnects
// through any outage.
func watch(ctx context.Context, app *app, api *client.Client, options client.WatchOptions, handle func(engine.Change) error) error {
	var answered, away bool
	for {
		for change, err := range api.Watch(ctx, options) {
			outage := errors.Is(err, client.ErrUnreachable) || engine.CodeOf(err) == engine.CodeServiceUnavailable
			switch {
			case err == nil:
				if away {
					app.Noticef("Reconnected. Changes in between were missed.")
				}
				answered, away = true, false
				if err := handle(change); err != nil {
					return err
				}
			case !answered || !outage:
				return err
			case !away:
				away = true
				app.Noticef("Reconnecting: %s", err)
			}
		}
		if !retry.Sleep(ctx, reconnectPause) {
			return ctx.Err()
		}
	}
}

func concerns(change engine.Change, id engine.SandboxID) bool {
	switch {
	case change.Sandbox != nil:
		return change.Sandbox.ID == id
	case change.Operation != nil:
		return orEmpty(change.Operation.TargetID) == string(id)
	case change.Snapshot != nil:
		return change.Snapshot.SandboxID == id
	case change.Volume != nil:
		return change.Volume.AttachedTo != nil && *change.Volume.AttachedTo == id
	case change.Secret != nil:
		return change.Secret.Scope == engine.SandboxScope(id)
	default:
		return change.Type == engine.ChangeSynced
	}
}

func describeChange(change engine.Change) string {
	subject, news := summarizeChange(change)
	if change.Removed {
		news = "removed"
	}
	return termtext.Line(strings.TrimSpace(fmt.Sprintf("%s  %-9s  %s  %s",
		change.Time.Local().Format(time.DateTime), change.Type, subject, news)))
}

func summarizeChange(change engine.Change) (subject, news string) {
	switch {
	case change.Sandbox != nil:
		news = string(change.Sandbox.State)
		for _, condition := range change.Sandbox.Conditions {
			if condition.Status != engine.ConditionTrue && condition.Reason != news {
				return change.Sandbox.Label(), news + " (" + condition.Reason + ")"
			}
		}
		return change.Sandbox.Label(), news
	case change.Operation != nil:
		news = fmt.Sprintf("%s %s", change.Operation.Kind, change.Operation.State)
		if err := change.Operation.Err(); err != nil {
			news += ": " + err.Error()
		}
		return orEmpty(change.Operation.TargetID), news
	case change.Template != nil:
		return engine.TemplateRef{Name: change.Template.Name, Tag: change.Template.Tag}.String(), string(change.Template.Digest)
	case change.Build != nil:
		return string(change.Build.ID), fmt.Sprintf("%s %s", change.Build.Template, change.Build.State)
	case change.Snapshot != nil && change.Snapshot.Name != nil:
		return *change.Snapshot.Name, string(change.Snapshot.State)
	case change.Snapshot != nil:
		return string(change.Snapshot.ID), string(change.Snapshot.State)
	case change.Volume != nil && change.Volume.AttachedTo != nil:
		return change.Volume.Name, "attached to " + string(*change.Volume.AttachedTo)
	case change.Volume != nil:
		return change.Volume.Name, "free"
	case change.Secret != nil:
		return fmt.Sprintf("%s (%s)", change.Secret.Name, change.Secret.Scope), "set"
	case change.Status != nil:
		return string(change.Status.Mode), summarizeStatus(*change.Status)
	default:
		return "", ""
	}
}

func summarizeStatus(status engine.Status) string {
	parts := []string{fmt.Sprintf("sandboxes: %d", status.Sandboxes)}
	for _, node := range status.Nodes {
		health := roughSize(node.Capacity.FreeMemoryMiB) + " free"
		if !node.Ready {
			health = "away"
		} else if node.Draining {
			health = "draining"
		}
		parts = append(parts, fmt.Sprintf("node %s: %s", node.ID, health))
	}
	for _, pool := range status.Pools {
		parts = append(parts, fmt.Sprintf("pool %s: %d ready", pool.Template, pool.Ready))
	}
	return strings.Join(parts, ", ")
}
