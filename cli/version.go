package cli

import (
	"context"
	"fmt"
	"runtime"
	"time"

	"github.com/spf13/cobra"

	"example.com/space/engine"
	"example.com/space/engine/lib/termtext"
)

// optionalQueryTimeout bounds a request whose reply the command can do without.
const optionalQueryTimeout = 3 * time.Second

type buildInfo struct {
	Version     string `json:"version"`
	Commit      string `json:"commit,omitempty"`
	APIRevision int    `json:"api_revision"`
}

type versionReport struct {
	buildInfo
	Go       string `json:"go"`
	Platform string `json:"platform"`
	// Engine is nil if none answers, and EngineError then says why.
	Engine      *buildInfo `json:"engine"`
	EngineError string     `json:"engine_error,omitempty"`
}

func newVersionCommand(app *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print the version of this program, and of the engine if it is running",
		Example: "  space version\n  space version --json | jq -r .engine.version",
		RunE:    func(cmd *cobra.Command, _ []string) error { return runVersion(cmd.Context(), app, asJSON) },
	}
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func ownBuild() buildInfo {
	return buildInfo{Version: engine.Version(), Commit: engine.Commit(), APIRevision: engine.APIRevision}
}

func engineBuild(status engine.Status) buildInfo {
	return buildInfo{Version: status.Version, Commit: status.Commit, APIRevision: status.APIRevision}
}

func runVersion(ctx context.Context, app *app, asJSON bool) error {
	report := versionReport{buildInfo: ownBuild(), Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if status, err := queryEngineStatus(ctx, app); err != nil {
		report.EngineError = err.Error()
	} else {
		report.Engine = new(engineBuild(status))
		defer app.noteOtherBuild(*report.Engine)
	}
	if asJSON {
		return app.JSON(report)
	}
	_, err := fmt.Fprint(app.Out, report)
	return err
}

func queryEngineStatus(ctx context.Context, app *app) (engine.Status, error) {
	api, err := app.client()
	if err != nil {
		return engine.Status{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, optionalQueryTimeout)
	defer cancel()
	return api.Status(ctx)
}

func (r versionReport) String() string {
	text := fmt.Sprintf("space %s (%s, %s)\n  %s\n", r.Version, r.Go, r.Platform, r.details())
	if r.Engine == nil {
		return text + "engine not reached: `space status` says why\n"
	}
	return text + fmt.Sprintf("engine %s\n  %s\n", termtext.Line(r.Engine.Version), termtext.Line(r.Engine.details()))
}

func (b buildInfo) details() string {
	if b.Commit == "" {
		return fmt.Sprintf("API revision %d", b.APIRevision)
	}
	return fmt.Sprintf("API revision %d, commit %s", b.APIRevision, b.Commit)
}

// noteOtherBuild prints a notice and not a warning, because different builds work together until one uses a feature
// that the other lacks.
func (a *app) noteOtherBuild(theirs buildInfo) {
	switch own, version := ownBuild(), termtext.Line(theirs.Version); {
	case theirs.APIRevision > own.APIRevision:
		a.Noticef("The engine (%s) is newer than this program (%s). Install its version to use all that it offers.", version, own.Version)
	case theirs.APIRevision < own.APIRevision:
		a.Noticef("The engine (%s) is older than this program (%s), so some commands will be refused. Run `space up` "+
			"where it runs to upgrade it.", version, own.Version)
	case theirs.Version != own.Version:
		a.Noticef("The engine is version %s, and this program is %s. They work together; `space up` moves the engine to "+
			"this version.", version, own.Version)
	}
}
