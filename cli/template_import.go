package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/spf13/cobra"

	"example.com/space/engine"
	"example.com/space/engine/client"
)

// importFlags are those of the commands that take an image as it is.
type importFlags struct {
	buildFlags
	trustPolicy bool
}

func (f *importFlags) addTo(cmd *cobra.Command) {
	f.buildFlags.addTo(cmd)
	cmd.Flags().BoolVar(&f.trustPolicy, "trust-policy", false, "keep a pushed template's network policy even if it allows your host or private networks")
}

func newTemplatePullCommand(app *app) *cobra.Command {
	var options importFlags
	cmd := &cobra.Command{
		Use:   "pull IMAGE",
		Short: "Create a template from an image in a registry",
		Long: `Create a template from an image in a registry, using your Docker credentials, and print its digest. Without
-t, the template gets the image's name and tag. The registry is left out of the name if it is Docker Hub or
has a port. An image from space template push comes back with its start command, size and network policy.
The network flags apply to --start and --ready. Unless you use the administrator's token, a registry on the
host or on a private network also needs --allow.`,
		Example: `  space template pull python:3.13-slim
  space template pull ghcr.io/acme/tools:v4 -t tools`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			return runTemplatePull(cmd.Context(), app, args[0], options)
		},
	}
	options.addTo(cmd)
	return cmd
}

func runTemplatePull(ctx context.Context, app *app, image string, options importFlags) error {
	if len(options.tags) == 0 {
		name, err := templateNameOf(image)
		if err != nil {
			return err
		}
		options.tags = []string{name}
	}
	create, err := options.request()
	if err != nil {
		return err
	}
	create.Image, create.Pull, create.TrustPolicy = image, true, options.trustPolicy
	return app.build(ctx, client.BuildOptions{Request: create}, buildRun{buildFlags: options.buildFlags})
}

// templateNameFor takes a template's name, or an image's whose registry has a port. It leaves anything else for the caller to refuse.
func templateNameFor(text string) string {
	if host, _, nested := strings.Cut(text, "/"); nested && strings.Contains(host, ":") {
		if name, err := templateNameOf(text); err == nil {
			return name
		}
	}
	return text
}

// templateNameOf keeps the registry where a name can hold it, so that FROM does not take the template for Docker Hub's image.
func templateNameOf(image string) (string, error) {
	tagged, digest, pinned := strings.Cut(image, "@")
	defaultTag := engine.DefaultTag
	if pinned {
		defaultTag = fmt.Sprintf("%.19s", strings.ReplaceAll(digest, ":", "-"))
	}
	tag, err := name.NewTag(tagged, name.WithDefaultTag(defaultTag))
	if err != nil || strings.Contains(image, "://") {
		return "", usageErrorf("%.200q is not an image: write [REGISTRY/]NAME[:TAG], as in python:3.13-slim", image)
	}
	repository := tag.RepositoryStr()
	if registry := tag.RegistryStr(); registry == name.DefaultRegistry {
		repository = strings.TrimPrefix(repository, "library/")
	} else if !strings.Contains(registry, ":") {
		repository = strings.ToLower(registry) + "/" + repository
	}
	ref, err := engine.ParseTemplateRef(repository + ":" + tag.TagStr())
	if err != nil || ref.Name == engine.DefaultTemplate { // nobody replaces base by accident
		return "", usageErrorf("the template cannot take its name from %.200q: add -t NAME", image)
	}
	return ref.String(), nil
}

func newTemplateImportCommand(app *app) *cobra.Command {
	var options importFlags
	cmd := &cobra.Command{
		Use:   "import ARCHIVE -t NAME[:TAG]",
		Short: "Create a template from an image archive or a root filesystem tarball",
		Long: `Create a template from a docker save or OCI archive, or from a tarball of a root filesystem, and print its digest.
The archive may be compressed. If ARCHIVE is -, it is read from stdin. The network flags apply to --start and --ready.`,
		Example: `  space template import rootfs.tar.gz -t alpine
  docker save app | space template import - -t app`,
		Args: takes("ARCHIVE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return runTemplateImport(cmd.Context(), app, args[0], options)
		},
	}
	options.addTo(cmd)
	return cmd
}

func runTemplateImport(ctx context.Context, app *app, path string, options importFlags) error {
	create, err := options.request()
	if err != nil {
		return err
	}
	create.Archive, create.TrustPolicy = true, options.trustPolicy
	if path == "-" {
		if app.InIsTerminal() {
			return usageErrorf("stdin is a terminal: pipe the archive in, or name its file")
		}
		return app.build(ctx, client.BuildOptions{Request: create, Archive: app.In}, buildRun{buildFlags: options.buildFlags})
	}
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("cannot read the archive: %w", err)
	}
	defer file.Close()
	info, err := file.Stat()
	switch {
	case err != nil:
		return fmt.Errorf("cannot read the archive: %w", err)
	case info.IsDir():
		return errors.New(path + " is a folder: pipe a tar of it in, as in `tar -C FOLDER -c . | space template import - -t NAME`")
	case info.Mode().IsRegular() && info.Size() == 0:
		return errors.New(path + " is empty: save the image again")
	}
	return app.build(ctx, client.BuildOptions{Request: create, Archive: file, ArchiveSize: info.Size()}, buildRun{buildFlags: options.buildFlags})
}
