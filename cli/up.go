package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"example.com/space/cli/internal/progress"
	"example.com/space/cluster"
	"example.com/space/engine"
)

type upOptions struct {
	cluster.UpOptions
	yes, asJSON        bool
	service, noService bool
}

func newUpCommand(app *app) *cobra.Command {
	var opts upOptions
	var mode, vmm, kernel string
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Start the engine",
		Long: `Download or build what the engine needs, and start it. The command is safe to repeat or interrupt. It returns
once the sandboxes that were running have resumed, and lists any that lost their processes.

The engine runs in a Kind cluster if this host has a local, rootful Docker or Podman, and otherwise directly,
as one process. A home keeps its mode until it is purged. Your kubeconfig is not changed. With --context, the
engine is deployed to your own Kubernetes cluster: see docs/kubernetes.md.

sudo is used to build or install anything, and to start the engine in direct mode. The other options are
remembered for the next run.

On a terminal, if the host runs systemd, the command offers once to install a service that suspends the
sandboxes at shutdown and resumes them at boot. --yes does not answer that question; --service and
--no-service do.`,
		Example: "  space up\n  space up --yes --service\n  space up --mode kind --workers 2\n  space up --mode direct --vmm qemu\n" +
			"  space up --context staging --registry registry.example.com/space --s3-bucket s3://templates",
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if opts.Mode, err = parseChoice("--mode", mode, cluster.ModeAuto, engine.ModeKind, engine.ModeDirect); err != nil {
				return err
			}
			if cmd.Flags().Changed("workers") && (opts.Workers < 1 || opts.Workers > cluster.MaxWorkers) {
				return usageErrorf("--workers must be from 1 to %d, not %d", cluster.MaxWorkers, opts.Workers)
			}
			if strings.HasPrefix(opts.NodeImage, "-") {
				return usageErrorf("--node-image takes the name of an image, not %q", opts.NodeImage)
			}
			if opts.VMM, err = parseChoice("--vmm", vmm, cluster.VMMAuto, engine.VMMFirecracker, engine.VMMQEMU); err != nil {
				return err
			}
			if opts.service && opts.noService {
				return usageErrorf("give --service or --no-service, not both")
			}
			if cmd.Flags().Changed("kernel") {
				opts.Kernel = &kernel
			}
			return runUp(cmd.Context(), app, opts)
		},
	}
	cmd.Flags().StringVar(&mode, "mode", "", "how the engine runs: auto, kind or direct")
	cmd.Flags().IntVar(&opts.Workers, "workers", 0, "run `N` Kind nodes, each with a worker (default 1 for a new cluster)")
	cmd.Flags().StringVar(&opts.NodeImage, "node-image", "", "the `IMAGE` of Kind's nodes")
	cmd.Flags().StringVar(&vmm, "vmm", "", "the virtual machine monitor: auto, firecracker or qemu")
	cmd.Flags().StringVar(&kernel, "kernel", "", "a guest kernel `FILE`, ELF or bzImage; '' for Debian's")
	cmd.Flags().BoolVarP(&opts.yes, "yes", "y", false, "install missing requirements without asking")
	cmd.Flags().BoolVar(&opts.service, "service", false, "install a systemd unit that keeps the sandboxes across reboots")
	cmd.Flags().BoolVar(&opts.noService, "no-service", false, "remove that unit, and do not offer it again")
	cmd.Flags().BoolVar(&opts.RotateVaultKey, "rotate-vault-key", false, "encrypt the stored secrets with a new key; sandboxes keep running")
	addContextFlags(cmd, &opts.Kubernetes)
	addJSONFlag(cmd, &opts.asJSON)
	return cmd
}

// parseChoice reads a flag that takes one of a few words. A flag that was left out stays empty.
func parseChoice[Word ~string](flag, text string, choices ...Word) (Word, error) {
	if word := Word(strings.ToLower(text)); word == "" || slices.Contains(choices, word) {
		return word, nil
	}
	return "", usageErrorf("%s must be one of %v, not %q", flag, choices, text)
}

func runUp(ctx context.Context, app *app, opts upOptions) error {
	home, err := cluster.DefaultHome()
	if err != nil {
		return err
	}
	err = app.operate(opts.yes, func(operator cluster.Operator) error {
		return home.UpWithService(ctx, opts.UpOptions, app.serviceChoice(opts), operator)
	})
	if err != nil {
		return err
	}
	config, err := home.Connection()
	if err != nil {
		return err
	}
	report, err := fetchStatus(ctx, config)
	if err != nil {
		return err
	}
	app.resumePorts(ctx)
	app.Noticef("\nThe engine is up in %s mode, on %s.", report.Mode, describeVMM(report.Runtime))
	if report.Warning != "" {
		cause := "KVM does not work here (see `space doctor`):"
		if report.Mode == engine.ModeKubernetes {
			cause = "KVM does not work on the cluster's nodes:"
		}
		fmt.Fprintln(app.Err, app.ErrPalette().Yellow("Warning:"), cause, report.Warning+".")
	}
	fmt.Fprintln(app.Err, "Next:", app.ErrPalette().Bold("space shell"))
	if opts.asJSON {
		return app.JSON(report)
	}
	return nil
}

// operate runs work that shows steps and may ask questions.
func (a *app) operate(yes bool, work func(cluster.Operator) error) error {
	steps := progress.New(a.Console)
	defer steps.Close()
	return work(cluster.Operator{
		Progress:    steps,
		Confirm:     func(ctx context.Context, question string) error { return a.Confirm(ctx, question, yes) },
		Interactive: a.InIsTerminal() || a.ErrIsTerminal(),
	})
}

func newAsRootCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:    cluster.RootSubcommand + " JOB",
		Short:  "Run the part of up, down or doctor that needs root",
		Hidden: true,
		Args:   takes("JOB"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return cluster.ServeAsRoot(cmd.Context(), args[0], app.In, app.Out)
		},
	}
}
