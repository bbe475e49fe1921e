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

	"example.com/space/cluster"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

const statusTimeout = 20 * time.Second

type statusReport struct {
	engine.Status
	APIURL       string `json:"api_url"`
	DataPlaneURL string `json:"data_plane_url"`
	E2BURL       string `json:"e2b_url,omitempty"`
	Warning      string `json:"warning,omitempty"`
	// Components is empty for an engine other than the home's.
	Components []cluster.Component `json:"components,omitempty"`
}

// outageReport replaces a statusReport while the API is unreachable.
type outageReport struct {
	Error      string              `json:"error"`
	APIURL     string              `json:"api_url"`
	Components []cluster.Component `json:"components"`
}

func newStatusCommand(app *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show the engine, its components, its capacity and its pools",
		Example: "  space status\n  space status --json",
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
	components := make(chan []cluster.Component, 1)
	go func() { components <- ownComponents(ctx, config) }()
	report, err := fetchStatus(ctx, config)
	report.Components = <-components
	if err == nil {
		defer app.noteOtherBuild(engineBuild(report.Status))
	}
	switch {
	case err == nil && asJSON:
		return app.JSON(report)
	case err == nil:
		return app.Table(nil, report.rows())
	case len(report.Components) == 0 || ctx.Err() != nil:
		return err
	case asJSON:
		return errors.Join(err, app.JSON(outageReport{Error: err.Error(), APIURL: report.APIURL, Components: report.Components}))
	default:
		return errors.Join(err, app.Table(nil, componentRows(report.Components)))
	}
}

// ownComponents returns the components of the home's engine, or nil if config points to another engine.
func ownComponents(ctx context.Context, config client.Config) []cluster.Component {
	home, own := homeOf(config.APIURL)
	if !own {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	components, err := home.Components(ctx)
	if err != nil {
		return []cluster.Component{{Name: "cluster", Wanted: 1, Problem: err.Error()}}
	}
	return components
}

func componentRows(components []cluster.Component) (rows [][]string) {
	for _, component := range components {
		text := fmt.Sprintf("%s: %d of %d ready", component.Name, component.Ready, component.Wanted)
		if component.Problem != "" {
			text += "; " + component.Problem
		}
		rows = append(rows, []string{"Component", text})
	}
	return rows
}

func fetchStatus(ctx context.Context, config client.Config) (statusReport, error) {
	report := statusReport{APIURL: config.APIURL, DataPlaneURL: config.DataPlaneURL}
	if listener, _ := e2bListener(config); listener != nil {
		report.E2BURL = listener.String()
	}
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
	if r.E2BURL != "" {
		rows = append(rows, []string{"E2B", r.E2BURL})
	}
	rows = append(rows, componentRows(r.Components)...)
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
	capacity := node.Capacity
	return fmt.Sprintf("%s: %d CPUs, %s of %s memory free, %s disk free",
		node.ID, capacity.CPUs, roughSize(capacity.FreeMemoryMiB), roughSize(capacity.MemoryMiB), roughSize(capacity.FreeDiskMiB))
}
