// Package cli is the space command line.
package cli

import (
	"context"

	"github.com/spf13/cobra"

	"example.com/space/cli/internal/console"
	"example.com/space/engine"
)

// Main runs the command line on this process's streams, and returns its exit code. args excludes the program's name.
func Main(args []string) int {
	return execute(context.Background(), &app{Console: console.System()}, args)
}

func execute(ctx context.Context, app *app, args []string) int {
	root := newRootCommand(app)
	root.SetArgs(append([]string{}, args...)) // given nil, cobra reads os.Args
	if len(args) > 0 && (args[0] == cobra.ShellCompRequestCmd || args[0] == cobra.ShellCompNoDescRequestCmd) {
		app.prepareCompletion(root, args[1:])
	}
	cmd, err := checkCommand(root, args)
	if err != nil {
		return app.exitCode(ctx, cmd, err)
	}
	if cmd.Annotations[processAnnotation] == "" {
		var stop func()
		ctx, stop = untilSignal(ctx)
		defer stop()
	}
	cmd, err = root.ExecuteContextC(ctx)
	return app.exitCode(ctx, cmd, err)
}

func newRootCommand(app *app) *cobra.Command {
	root := &cobra.Command{
		Use:   "space",
		Short: "Run code in microVM sandboxes",
		Long:  "Run code in microVM sandboxes. With no command, on a terminal, it opens the dashboard.",
		Example: `  space up
  space run -- python -c 'print(6 * 7)'
  space shell`,
		Version:       engine.Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(app.In)
	root.SetOut(app.Out)
	root.SetErr(app.Err)
	root.SetVersionTemplate("space {{.Version}}\n")
	root.SetFlagErrorFunc(explainFlag)

	addGroup(root, "Coding agents", append(agentCommands(app), newHistoryCommand(app), newRewindCommand(app))...)
	addGroup(root, "Sandboxes", newRunCommand(app), newShellCommand(app), newCreateCommand(app),
		newLsCommand(app), newInspectCommand(app), newStatsCommand(app), newUpdateCommand(app), newRenameCommand(app),
		newRestartCommand(app), newWaitCommand(app), newRmCommand(app))
	addGroup(root, "Suspending, snapshots and storage", newPauseCommand(app), newSuspendCommand(app), newWakeCommand(app),
		newForkCommand(app), newSnapshotCommand(app), newRollbackCommand(app), newVolumeCommand(app))
	addGroup(root, "Processes and files", newExecCommand(app), newPsCommand(app), newAttachCommand(app),
		newKillCommand(app), newLogsCommand(app), newCpCommand(app), newForwardCommand(app), newSSHConfigCommand(app))
	addGroup(root, "Projects and workspaces", newDevCommand(app), newInitCommand(app), newDiffCommand(app), newApplyCommand(app),
		newSyncCommand(app), newRecoverCommand(app))
	addGroup(root, "Templates", newTemplateCommand(app), newPoolCommand(app), newPruneCommand(app))
	addGroup(root, "Access", newNetCommand(app), newSecretCommand(app), newTokenCommand(app), newUserCommand(app),
		newOrgCommand(app), newMCPCommand(app))
	addGroup(root, "Engine", newUpCommand(app), newDownCommand(app), newStatusCommand(app), newEventsCommand(app), newNodeCommand(app),
		newBackupCommand(app), newDfCommand(app), newBenchCommand(app), newDoctorCommand(app), newEnvCommand(app),
		newManifestsCommand(app), newUninstallCommand(app))
	addCommands(root, newManCommand(), newAsRootCommand(app), newAsServiceCommand(app), newSSHProxyCommand(app), newPublisherCommand())
	addCommands(root, dockerAliases(app)...)
	return withDashboard(asParent(root, newVersionCommand(app), newCompletionCommand(app)), app)
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, cmd := range commands {
		cmd.GroupID = title
	}
	addCommands(root, commands...)
}
