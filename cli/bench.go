package cli

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"example.com/space/cli/internal/bench"
	"example.com/space/engine"
	"example.com/space/engine/lib/termtext"
)

func newBenchCommand(app *app) *cobra.Command {
	options := bench.Options{Template: engine.DefaultTemplate, Pace: 500 * time.Millisecond}
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "bench [TEMPLATE]",
		Short: "Benchmark the running engine",
		Long: `Measure the latency of creates, commands, transfers, suspends and forks, each until its result arrives, and
print percentiles. Two sandboxes are created per second while the warm pool refills, and creates that find the
pool empty are reported separately.
The sandboxes count against your quota and are deleted afterwards. No setting is changed. Other load on the
engine makes the results slower.`,
		Example: `  space bench
  space bench --rounds 100 --burst 50 --json | jq '.measures[] | {name, p50_ms}'`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				options.Template = args[0]
			}
			if options.Rounds < 1 || options.Burst < 0 {
				return usageErrorf("--rounds must be at least 1, and --burst at least 0")
			}
			return runBench(cmd.Context(), app, options, asJSON)
		},
	}
	cmd.Flags().IntVar(&options.Rounds, "rounds", 20, "take `N` samples of creates and commands, and N/4 of the other measures")
	cmd.Flags().IntVar(&options.Burst, "burst", 8, "finish with `N` concurrent creates; 0 skips them")
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func runBench(ctx context.Context, app *app, options bench.Options, asJSON bool) error {
	api, err := app.client()
	if err != nil {
		return err
	}
	options.Starting = func(part string) { app.Noticef("Running %s", part) }
	report, err := bench.Run(ctx, api, options)
	if err != nil {
		return err
	}
	if asJSON {
		return app.JSON(report)
	}
	acceleration := "on KVM"
	if report.Runtime.Emulated {
		acceleration = "emulated"
	}
	lines := []string{
		fmt.Sprintf("Engine:  %s in %s mode, %s %s, %s", report.Version, report.Mode,
			report.Runtime.VMM, report.Runtime.VMMVersion, acceleration),
		fmt.Sprintf("Sandbox: %s, %d vCPU, %s", report.Template, report.Resources.VCPU, roughSize(report.Resources.MemoryMiB)),
	}
	for _, host := range report.Hosts {
		lines = append(lines, fmt.Sprintf("Host:    %s, %d CPUs", host.ID, host.Capacity.CPUs))
	}
	for _, line := range append(lines, "") {
		if err := app.Println(termtext.Line(line)); err != nil {
			return err
		}
	}
	var rows [][]string
	ms := func(value float64) string { return fmt.Sprintf("%.1f ms", value) }
	for _, m := range report.Measures {
		rows = append(rows, []string{m.Title, strconv.Itoa(len(m.Samples)), ms(m.P50), ms(m.P90), ms(m.P99)})
	}
	return app.Table([]string{"MEASURE", "SAMPLES", "P50", "P90", "P99"}, rows)
}
