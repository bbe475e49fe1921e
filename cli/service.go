package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"example.com/space/cli/internal/console"
	"example.com/space/cluster"
)

// serviceChoice offers the service only on a terminal, and not with --yes.
func (a *app) serviceChoice(opts upOptions) cluster.ServiceChoice {
	choice := cluster.ServiceChoice{Install: opts.service, Remove: opts.noService}
	if !opts.yes && a.InIsTerminal() && a.ErrIsTerminal() {
		choice.Offer = func(ctx context.Context, question string) (bool, error) {
			err := a.Confirm(ctx, question, false)
			if errors.Is(err, console.ErrDeclined) {
				return false, nil
			}
			return err == nil, err
		}
	}
	return choice
}

func newAsServiceCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:    cluster.ServiceSubcommand + " ACTION HOME",
		Short:  "Run an action of the systemd unit",
		Hidden: true,
		Args:   takes("ACTION", "HOME"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return app.operate(false, func(operator cluster.Operator) error {
				return cluster.ServeAsService(cmd.Context(), args[0], args[1], operator)
			})
		},
	}
}
