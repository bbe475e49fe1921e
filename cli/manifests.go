package cli

import (
	"github.com/spf13/cobra"

	"example.com/space/cluster"
	"example.com/space/engine"
)

func newManifestsCommand(app *app) *cobra.Command {
	var opts cluster.ManifestOptions
	var vmm string
	cmd := &cobra.Command{
		Use:   "manifests",
		Short: "Print the engine's Kubernetes objects",
		Long: `Print the engine's Kubernetes objects as YAML. Settings that are not given get example values.
Secrets are omitted unless --new-secrets generates them. A running engine's Secrets are never printed.`,
		Example: "  space manifests --overlay eks\n  space manifests --image registry.example.com/space:TAG " +
			"--s3-bucket s3://templates --new-secrets",
		RunE: func(*cobra.Command, []string) (err error) {
			if opts.Overlay, err = parseChoice("--overlay", opts.Overlay, "kind", "generic", "eks"); err != nil {
				return err
			}
			if opts.VMM, err = parseChoice("--vmm", vmm, cluster.VMMAuto, engine.VMMFirecracker, engine.VMMQEMU); err != nil {
				return err
			}
			text, err := cluster.Manifests(opts)
			if err == nil {
				_, err = app.Out.Write(text)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&opts.Overlay, "overlay", "", "the kind of cluster: generic (the default), eks or kind")
	cmd.Flags().StringVar(&opts.Image, "image", "registry.example/space", "the engine's `IMAGE`")
	cmd.Flags().StringVar(&vmm, "vmm", "", "the virtual machine monitor: auto, firecracker or qemu")
	cmd.Flags().BoolVar(&opts.NewSecrets, "new-secrets", false,
		"include newly generated Secrets, with the credentials from the environment")
	addDeploymentFlags(cmd, &opts.KubernetesOptions)
	return cmd
}

// addContextFlags adds to up the flags for a cluster of the user's own.
func addContextFlags(cmd *cobra.Command, opts *cluster.KubernetesOptions) {
	cmd.Flags().StringVar(&opts.Context, "context", "", "deploy to the cluster of this kubeconfig context, by `NAME`")
	cmd.Flags().StringVar(&opts.Registry, "registry", "", "with --context: the repository, `HOST/PATH`, to push the engine's image to")
	cmd.Flags().StringVar(&opts.Overlay, "overlay", "", "with --context: generic (the default) or eks")
	addDeploymentFlags(cmd, opts)
}

func addDeploymentFlags(cmd *cobra.Command, opts *cluster.KubernetesOptions) {
	flags := cmd.Flags()
	flags.StringVar(&opts.Namespace, "namespace", "", "the Kubernetes namespace's `NAME` (default space)")
	flags.StringVar(&opts.DatabaseURL, "database-url", "",
		"the `URL` of your own PostgreSQL; with a password, set SPACE_DATABASE_URL instead")
	flags.StringVar(&opts.DatabaseCA, "database-ca", "", "a PEM `FILE` with the CA of that database")
	flags.StringVar(&opts.S3Bucket, "s3-bucket", "", "the bucket that stores templates and saved sandboxes: `s3://BUCKET[/PREFIX]`")
	flags.StringVar(&opts.S3Endpoint, "s3-endpoint", "",
		"the `URL` of an S3 server other than AWS; set SPACE_S3_ACCESS_KEY_ID and SPACE_S3_SECRET_ACCESS_KEY")
	flags.StringVar(&opts.S3Region, "s3-region", "", "the bucket's `REGION`")
	flags.StringVar(&opts.S3Role, "s3-role", "", "for eks: the `ARN` of the IAM role that may use the bucket")
	flags.StringVar(&opts.S3CA, "s3-ca", "", "a PEM `FILE` with the CA of the S3 server")
	flags.StringVar(&opts.APIURL, "api-url", "", "the `URL` at which an ingress serves the API")
	flags.StringVar(&opts.DataPlaneURL, "data-plane-url", "", "the `URL` at which an ingress serves the data plane")
	flags.StringVar(&opts.E2BURL, "e2b-url", "", "the `URL` at which an ingress serves the listener for E2B's SDKs")
	flags.StringVar(&opts.NodeAddress, "node-address", "",
		"without an ingress: the node `IP` that clients connect to, and that the engine's certificates include")
}
