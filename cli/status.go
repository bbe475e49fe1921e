package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"example.com/space/engine"
	"example.com/space/engine/client"
)

const statusTimeout = 20 * time.Second

type statusReport struct {
	engine.Status
	APIURL       string `json:"api_url"`
	DataPlaneURL string `json:"data_plane_url"`
	Warning      string `json:"warning,omitempty"`
}

func newStatusCommand(app *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show the engine, its capacity and its pools",
		Example: "  space status\n  space status --json",
		Args:    takes(),
		RunE:    func(cmd *cobra.Command, _ []string) error { return runStatus(cmd.Context(), app, asJSON) },
	}
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func runStatus(ctx context.Context, app *app, asJSON bool) error {
	config, err := connection()
	if err != nil {
		return err
	}
	report, err := fetchStatus(ctx, config)
	if err != nil {
		return err
	}
	if asJSON {
		return app.JSON(report)
	}
	return app.Table(nil, report.rows())
}

func fetchStatus(ctx context.Context, config client.Config) (statusReport, error) {
	report := statusReport{APIURL: config.APIURL, DataPlaneURL: config.DataPlaneURL}
	api, err := client.New(config)
	if err != nil {
		return report, err
	}
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	if report.Status, err = api.Status(ctx); errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("the engine at %s did not answer in %v: run `space up` to restart it", config.APIURL, statusTimeout)
	}
	if report.Emulated {
		report.Warning = engine.EmulationWarning
	}
	return report, err
}

func (r statusReport) rows() [][]string {
	rows := [][]string{{"Engine", "running, version " + r.Version}, {"Mode", string(r.Mode)}, {"VMM", describeVMM(r.Runtime)}}
	if r.Warning != "" {
		rows = append(rows, []string{"Warning", r.Warning})
	}
	rows = append(rows, []string{"Kernel", r.Kernel}, []string{"API", r.APIURL}, []string{"Data plane", r.DataPlaneURL})
	for _, node := range r.Nodes {
		rows = append(rows, []string{"Worker", describeNode(node)})
	}
	for _, pool := range r.Pools {
		text := fmt.Sprintf("%s: %d of %d ready", pool.Template, pool.Ready, pool.Size)
		if pool.Error != "" {
			text += "; " + pool.Error
		}
		rows = append(rows, []string{"Pool", text})
	}
	return append(rows, []string{"Sandboxes", strconv.Itoa(r.Sandboxes)})
}

func describeVMM(runtime engine.Runtime) string {
	vmm := strings.TrimSpace(string(runtime.VMM) + " " + runtime.VMMVersion)
	if runtime.Emulated {
		return vmm + ", emulated"
	}
	return vmm + ", with KVM"
}

func describeNode(node engine.Node) string {
	if !node.Ready {
		return fmt.Sprintf("%s: not ready, last seen %s", node.ID, humanize.Time(node.LastSeen))
	}
	size := func(mib int) string { return humanize.IBytes(uint64(max(mib, 0)) << 20) }
	room := node.Capacity
	return fmt.Sprintf("%s: %d CPUs, %s of %s memory free, %s disk free",
		node.ID, room.CPUs, size(room.FreeMemoryMiB), size(room.MemoryMiB), size(room.FreeDiskMiB))
}
