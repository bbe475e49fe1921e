package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"example.com/space/cluster"
	"example.com/space/engine/lib/termtext"
)

type doctorOptions struct{ fix, required, yes, asJSON bool }

func newDoctorCommand(app *app) *cobra.Command {
	var opts doctorOptions
	cmd := &cobra.Command{
		Use:     "doctor",
		Short:   "Check this host, and say how to fix what it lacks",
		Long:    "Check this host, and say how to fix what it lacks. It exits 1 only if sandboxes cannot run, and changes nothing without --fix.",
		Example: "  space doctor\n  space doctor --fix",
		Args:    takes(),
		RunE:    func(cmd *cobra.Command, _ []string) error { return runDoctor(cmd.Context(), app, opts) },
	}
	cmd.Flags().BoolVar(&opts.fix, "fix", false, "apply the fixes that can be applied, after asking")
	cmd.Flags().BoolVar(&opts.required, "required", false, "with --fix, fix only what sandboxes cannot run without")
	cmd.Flags().BoolVarP(&opts.yes, "yes", "y", false, "fix without asking")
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
	if err == nil && !report.OK {
		return exitStatus(exitFailure)
	}
	return err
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
		a.Noticef("`space doctor --fix` applies the fixes that it can, after asking.")
	}
}
