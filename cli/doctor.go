package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"example.com/space/cluster"
	"example.com/space/engine/lib/termtext"
)

type doctorOptions struct{ fix, required, yes, report, asJSON bool }

func newDoctorCommand(app *app) *cobra.Command {
	var opts doctorOptions
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check this host's requirements, and show how to fix them",
		Long: "Check this host's requirements, and show how to fix any that are not met. The exit code is 1 only if " +
			"sandboxes\ncannot run. Nothing is changed without --fix.",
		Example: "  space doctor\n  space doctor --fix\n  space doctor --report",
		RunE:    func(cmd *cobra.Command, _ []string) error { return runDoctor(cmd.Context(), app, opts) },
	}
	cmd.Flags().BoolVar(&opts.fix, "fix", false, "apply the automatic fixes, after confirmation")
	cmd.Flags().BoolVar(&opts.required, "required", false, "with --fix, fix only what sandboxes require")
	cmd.Flags().BoolVarP(&opts.yes, "yes", "y", false, "fix without asking")
	cmd.Flags().BoolVar(&opts.report, "report", false, "also write a file for a bug report: this host's facts, versions and recent logs")
	addJSONFlag(cmd, &opts.asJSON)
	return cmd
}

func runDoctor(ctx context.Context, app *app, opts doctorOptions) error {
	home, err := cluster.DefaultHome()
	if err != nil {
		return err
	}
	report, err := home.Examine(ctx)
	if err != nil {
		return err
	}
	toFix := report
	if opts.required {
		toFix = report.Blockers()
	}
	if opts.fix && !toFix.Fix().Empty() {
		if err := app.operate(opts.yes, func(operator cluster.Operator) error { return cluster.Repair(ctx, toFix, operator) }); err != nil {
			return err
		}
		if report, err = home.Examine(ctx); err != nil {
			return err
		}
	}
	if opts.asJSON {
		err = app.JSON(report)
	} else {
		app.printChecks(report)
	}
	if err == nil && opts.report {
		err = app.writeBugReport(home.BugReport(ctx, report))
	}
	if err == nil && !report.OK {
		return exitStatus(exitFailure)
	}
	return err
}

func (a *app) writeBugReport(text string) error {
	file, err := os.CreateTemp(".", "space-report-*.txt")
	if err != nil {
		return fmt.Errorf("write the report: %w: run this in a folder that you can write to", err)
	}
	_, err = file.WriteString(text)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	a.Noticef("Wrote %s. It has no token or secret, but does name this host's paths and your sandboxes.", file.Name())
	return nil
}

func (a *app) printChecks(report cluster.Report) {
	palette := a.OutPalette()
	for _, check := range report.Checks {
		verdict := palette.Green("ok  ")
		if !check.OK && check.Required {
			verdict = palette.Red("FAIL")
		} else if !check.OK {
			verdict = palette.Yellow("warn")
		}
		fmt.Fprintf(a.Out, "%s  %-12s  %s\n", verdict, check.Name, termtext.Line(check.Detail))
		if check.Fix != "" {
			fmt.Fprintf(a.Out, "%20sFix: %s\n", "", palette.Bold(termtext.Line(check.Fix)))
		}
	}
	if report.OK {
		a.Noticef("\nThis host can run sandboxes. Next: space up")
	} else {
		a.Noticef("\nThis host cannot run sandboxes until the checks marked FAIL pass.")
	}
	if !report.Fix().Empty() {
		a.Noticef("`space doctor --fix` applies the automatic fixes, after confirmation.")
	}
}
