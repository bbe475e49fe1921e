package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"example.com/space/cli/internal/describe"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

const statsInterval = 2 * time.Second

type statsOptions struct {
	selector     selector
	follow, json bool
}

func newStatsCommand(app *app) *cobra.Command {
	var options statsOptions
	cmd := &cobra.Command{
		Use:   "stats [SANDBOX...]",
		Short: "Show the CPU and memory that sandboxes use",
		Long: `Show the CPU and memory that sandboxes use. They are measured from the host, so no sandbox is woken or kept
awake.
100% is one core. Memory excludes the pages that a sandbox shares with its template. Suspended sandboxes use
neither, and are not listed. --follow prints a table every 2 s, or with --json one line per sandbox.`,
		Example: `  space stats
  space stats dev --follow --json | jq .memory_bytes`,
		RunE: func(cmd *cobra.Command, args []string) error { return runStats(cmd.Context(), app, args, options) },
	}
	cmd.Flags().BoolVarP(&options.follow, "follow", "f", false, "keep printing new samples")
	options.selector.addInPlaceOfNames(cmd)
	addJSONFlag(cmd, &options.json)
	return cmd
}

// statsView prints samples, of all sandboxes or of the chosen ones.
type statsView struct {
	*app
	statsOptions
	chosen []engine.SandboxID
	known  map[engine.SandboxID]engine.Sandbox
}

func runStats(ctx context.Context, app *app, refs []string, options statsOptions) error {
	api, err := app.client()
	if err != nil {
		return err
	}
	view := statsView{app: app, statsOptions: options, known: map[engine.SandboxID]engine.Sandbox{}}
	for _, ref := range refs {
		found, err := api.FindSandbox(ctx, ref)
		if err != nil {
			return err
		}
		view.chosen = append(view.chosen, found.ID)
	}
	if len(options.selector) > 0 {
		if refs, err = options.selector.choose(ctx, app, nil); err != nil {
			return err
		}
		view.chosen = make([]engine.SandboxID, len(refs)) // Empty, unlike nil, means none.
		for i, ref := range refs {
			view.chosen[i] = app.selected[ref].id
		}
	}
	if options.follow {
		return watch(ctx, app, api, client.WatchOptions{Initial: !options.json, Stats: statsInterval}, view.apply)
	}
	stats, err := api.Stats(ctx)
	if err != nil {
		return err
	}
	if !options.json {
		sandboxes, err := api.Sandboxes(ctx)
		if err != nil {
			return err
		}
		for _, sandbox := range sandboxes {
			view.known[sandbox.ID] = sandbox
		}
	}
	return view.print(stats)
}

func (v statsView) apply(change engine.Change) error {
	switch {
	case change.Sandbox != nil && change.Removed:
		delete(v.known, change.Sandbox.ID)
	case change.Sandbox != nil:
		v.known[change.Sandbox.ID] = *change.Sandbox
	case change.Type == engine.ChangeStats:
		return v.print(change.Stats)
	}
	return nil
}

func (v statsView) print(stats []engine.SandboxStats) error {
	stats = slices.DeleteFunc(stats, func(s engine.SandboxStats) bool { return v.chosen != nil && !slices.Contains(v.chosen, s.ID) })
	if v.json && v.follow {
		for _, one := range stats {
			if err := v.JSONLine(one); err != nil {
				return err
			}
		}
		return nil
	}
	table := listing[engine.SandboxStats]{
		header: []string{"SANDBOX", "CPU", "CPU TIME", "MEMORY", "LIMIT", "PROCESSES"},
		row:    v.row,
		empty:  "Nothing is running: `space ls` shows suspended sandboxes, and `space create` creates one.",
	}
	err := table.print(v.app, listFlags{json: v.json}, stats)
	if err == nil && v.follow {
		_, err = fmt.Fprintln(v.Out)
	}
	return err
}

func (v statsView) row(s engine.SandboxStats) []string {
	sandbox, found := v.known[s.ID]
	var limit string
	if found {
		limit = roughSize(sandbox.Resources.MemoryMiB)
	}
	used := time.Duration(s.CPUSeconds * float64(time.Second)).Round(100 * time.Millisecond)
	return []string{
		cmp.Or(sandbox.Label(), string(s.ID)), fmt.Sprintf("%.1f%%", s.CPUPercent),
		used.String(), describe.Bytes(s.MemoryBytes), limit, strconv.Itoa(s.Processes),
	}
}
