package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"example.com/space/cli/internal/describe"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

const largestShown = 3

func newDfCommand(app *app) *cobra.Command {
	var verbose, asJSON bool
	cmd := &cobra.Command{
		Use:   "df",
		Short: "Show the workers' disk usage",
		Long: `Show the workers' disk usage, and the free disk space beyond the reserve.
Shared data is counted once, so a sandbox's size is the data that it has changed. A boot snapshot is a
template booted at one size. Its kind in JSON is "shape".
To free disk space, use space rm, space snapshot rm, space volume rm and space prune.`,
		Example: "  space df\n  space df -v",
		RunE: app.withClient(func(ctx context.Context, api *client.Client, _ []string) error {
			usage, err := api.DiskUsage(ctx)
			if err != nil {
				return err
			}
			var failures []error
			var measured []engine.WorkerUsage
			for _, worker := range usage.Workers {
				if worker.Error == "" {
					measured = append(measured, worker)
				} else {
					failures = append(failures,
						fmt.Errorf("the worker %s is left out: %s\n`space status` shows its health", worker.Worker, worker.Error))
				}
			}
			if asJSON {
				err = app.JSON(usage)
			} else {
				err = printUsage(app, measured, verbose)
			}
			return errors.Join(append(failures, err)...)
		}),
	}
	cmd.Flags().BoolVarP(&verbose, "verbose", "v", false, "list every item")
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func printUsage(app *app, workers []engine.WorkerUsage, verbose bool) error {
	var items []heldItem
	var totals [][]string
	for _, worker := range workers {
		for _, item := range worker.Items {
			items = append(items, heldItem{item, worker.Worker})
		}
		totals = append(totals, []string{string(worker.Worker), describe.Bytes(worker.UsedBytes), describe.Bytes(worker.FreeBytes)})
	}
	slices.SortStableFunc(items, func(a, b heldItem) int { return cmp.Compare(b.Bytes, a.Bytes) })
	header, rows := []string{"KIND", "COUNT", "SIZE", "LARGEST"}, rowsByKind(items)
	if verbose {
		header, rows = []string{"KIND", "NAME", "SIZE", "WORKER", "ID"}, nil
		for _, item := range items {
			rows = append(rows, []string{kindName(item.Kind), item.Name, describe.Bytes(item.Bytes), string(item.worker), item.ID})
		}
	}
	if err := app.Table(header, rows); err != nil {
		return err
	}
	fmt.Fprintln(app.Out)
	return app.Table([]string{"WORKER", "USED", "FREE"}, totals)
}

type heldItem struct {
	engine.UsageItem
	worker engine.WorkerID
}

// rowsByKind sums up items that are sorted largest first, and puts the largest kind first.
func rowsByKind(items []heldItem) (rows [][]string) {
	type total struct {
		kind    engine.UsageKind
		count   int
		bytes   int64
		largest []string
	}
	var totals []total
	for _, item := range items {
		i := slices.IndexFunc(totals, func(t total) bool { return t.kind == item.Kind })
		if i < 0 {
			i, totals = len(totals), append(totals, total{kind: item.Kind})
		}
		sum := &totals[i]
		sum.count++
		sum.bytes += item.Bytes
		if label := item.label(); label != "" && sum.count <= largestShown {
			sum.largest = append(sum.largest, label+" ("+describe.Bytes(item.Bytes)+")")
		}
	}
	slices.SortStableFunc(totals, func(a, b total) int { return cmp.Compare(b.bytes, a.bytes) })
	for _, sum := range totals {
		rows = append(rows, []string{kindName(sum.kind), strconv.Itoa(sum.count), describe.Bytes(sum.bytes), strings.Join(sum.largest, ", ")})
	}
	return rows
}

// label returns the item's name for the table, or "" if no command can refer to it.
func (i heldItem) label() string {
	if i.Kind == engine.UsageRuntime || i.Kind == engine.UsageBuildCache {
		return i.Name
	}
	if digest := engine.Digest(i.ID); digest.Valid() {
		return cmp.Or(i.Name, describe.Digest(digest))
	}
	return cmp.Or(i.Name, engine.ShortID(i.ID))
}

func kindName(kind engine.UsageKind) string {
	if kind == engine.UsageShape {
		return "boot snapshot"
	}
	return strings.ReplaceAll(string(kind), "_", " ")
}
