package cli

import (
	"context"

	"github.com/spf13/cobra"

	"example.com/space/cli/internal/netpolicy"
	"example.com/space/engine"
)

const destinationHelp = `DEST is a name, *.name, an address or a CIDR, with an optional :port and /path.
The change takes effect before the command returns.`

func newNetCommand(app *app) *cobra.Command {
	return asParent(&cobra.Command{
		Use:     "net",
		Short:   "Show and change where a sandbox may connect",
		Example: "  space net allow dev api.github.com",
	}, newNetShowCommand(app), newNetAllowCommand(app), newNetDenyCommand(app), newNetSetCommand(app), newNetLogCommand(app))
}

func newNetShowCommand(app *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "show SANDBOX",
		Short: "Show a sandbox's network policy",
		Long: `Show a sandbox's network policy. The first matching line applies. The hosts of the sandbox's secrets are also
allowed, unless a rule denies them.`,
		Example: `  space net show dev
  space net show dev --json > policy.json`,
		RunE: app.inSandbox(func(ctx context.Context, in sandbox, _ []string) error {
			policy, err := in.api.Network(ctx, in.id)
			switch {
			case err != nil:
				return err
			case asJSON:
				return app.JSON(policy)
			default:
				return app.Table([]string{"ACTION", "DESTINATION"}, policyRows(policy.Egress))
			}
		}),
	}
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func policyRows(egress engine.Egress) (rows [][]string) {
	add := func(action engine.NetworkAction, what string) { rows = append(rows, []string{string(action), what}) }
	for _, rule := range egress.Deny {
		add(engine.NetworkDeny, rule.String())
	}
	for _, rule := range egress.Allow {
		add(engine.NetworkAllow, rule.String())
	}
	if egress.Packages {
		add(engine.NetworkAllow, "the host's package mirrors, read-only")
	}
	if egress.DefaultAction == engine.NetworkAllow {
		add(engine.NetworkAllow, "the public internet")
	}
	add(engine.NetworkDeny, "everything else")
	return rows
}

func newNetAllowCommand(app *app) *cobra.Command {
	return asRuleCommand(app, engine.NetworkAllow, &cobra.Command{
		Use:   "allow SANDBOX DEST...",
		Short: "Allow a sandbox to connect to more destinations",
		Long: "Allow a sandbox to connect to more destinations. This undoes `space net deny` of the same DEST.\nAny " +
			"other deny rule still takes precedence.\n" + destinationHelp,
		Example: `  space net allow dev api.github.com '*.githubusercontent.com:443'
  space net allow dev passthrough:db.example.com:5432`,
	})
}

func newNetDenyCommand(app *app) *cobra.Command {
	return asRuleCommand(app, engine.NetworkDeny, &cobra.Command{
		Use:     "deny SANDBOX DEST...",
		Short:   "Deny destinations to a sandbox, and close its connections to them",
		Long:    "Deny destinations to a sandbox, overriding any allow rule, and close its connections to them.\n" + destinationHelp,
		Example: "  space net deny dev example.com 192.0.2.0/24",
	})
}

func asRuleCommand(app *app, action engine.NetworkAction, cmd *cobra.Command) *cobra.Command {
	var asJSON bool
	addJSONFlag(cmd, &asJSON)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var change engine.ChangeNetwork
		add := appendDestination(&change.Allow)
		if action == engine.NetworkDeny {
			add = appendDestination(&change.Deny)
		}
		for _, text := range args[1:] {
			if err := add(text); err != nil {
				return usageError{err}
			}
		}
		return runNetChange(cmd.Context(), app, args[0], change, asJSON)
	}
	return cmd
}

func runNetChange(ctx context.Context, app *app, ref string, change engine.ChangeNetwork, asJSON bool) error {
	in, err := app.findSandbox(ctx, ref)
	if err != nil {
		return err
	}
	policy, err := in.api.ChangeNetwork(ctx, in.id, change)
	if err != nil {
		return err
	}
	sentences, overruled := netpolicy.Outcome(in.label, change, policy)
	for _, sentence := range sentences {
		app.Noticef("%s", sentence)
	}
	if overruled {
		app.Noticef("To drop a rule, edit the output of `space net show %[1]s --json`, "+
			"and give it to `space net set %[1]s --policy FILE`.", in.label)
	}
	if asJSON {
		return app.JSON(policy)
	}
	return nil
}

func newNetSetCommand(app *app) *cobra.Command {
	var flags networkFlags
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "set SANDBOX",
		Short: "Replace a sandbox's network policy",
		Long:  "Replace a sandbox's network policy, and close the connections that the new one does not allow.\n" + destinationHelp,
		Example: `  space net set dev --net none
  space net set dev --policy policy.yaml`,
		RunE: func(cmd *cobra.Command, args []string) error {
			return runNetSet(cmd.Context(), app, args[0], flags, asJSON)
		},
	}
	flags.addTo(cmd.Flags())
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func runNetSet(ctx context.Context, app *app, ref string, flags networkFlags, asJSON bool) error {
	wanted, err := flags.policy()
	if err != nil {
		return err
	}
	if wanted == nil {
		return usageErrorf("the new policy is missing: give --net, --allow or --policy, or add a rule with `space net deny`")
	}
	in, err := app.findSandbox(ctx, ref)
	if err != nil {
		return err
	}
	policy, err := in.api.SetNetwork(ctx, in.id, *wanted)
	switch {
	case err != nil:
		return err
	case asJSON:
		return app.JSON(policy)
	}
	app.Noticef("The new policy of %[1]s is in force. `space net show %[1]s` prints it.", in.label)
	return nil
}
