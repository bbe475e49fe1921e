package builds

import (
	"cmp"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/edge"
	"example.com/space/engine/internal/image"
	"example.com/space/templates"
)

// baseImage is what the SDKs start from by default. E2B's template base stands for it.
const baseImage = "index.docker.io/e2bdev/base:latest"

// registryLogin has the fields of all of E2B's kinds, so that a kind is refused by its name.
type registryLogin struct {
	Type     string `json:"type"`
	Username string `json:"username"`
	Password string `json:"password"`

	ServiceAccountJSON string `json:"serviceAccountJson"`

	AWSAccessKeyID     string `json:"awsAccessKeyId"`
	AWSSecretAccessKey string `json:"awsSecretAccessKey"`
	AWSRegion          string `json:"awsRegion"`
}

func (l *registryLogin) credential() (engine.RegistryCredential, error) {
	switch {
	case l == nil:
		return engine.RegistryCredential{}, nil
	case l.Type == "registry":
		return engine.RegistryCredential{Username: l.Username, Password: l.Password}, nil
	case l.Type == "gcp":
		// Google's registries take a service account's key as this user's password.
		return engine.RegistryCredential{Username: "_json_key", Password: l.ServiceAccountJSON}, nil
	case l.Type == "aws":
		return engine.RegistryCredential{}, edge.Unsupported("a registry login of type aws (log in as AWS, with what `aws ecr get-login-password` prints)")
	default:
		return engine.RegistryCredential{}, edge.Unsupported("a registry login of type %.20q", l.Type)
	}
}

// baseOf also returns the size of the base's disk, where that is known.
func (s server) baseOf(c *edge.Call, in startRequest, building string) (base, int, error) {
	switch {
	case in.FromTemplate != "" && (in.FromImage != "" || in.FromImageRegistry != nil), in.FromTemplate == "" && in.FromImage == "":
		return base{}, 0, invalid("a build needs either fromTemplate, or fromImage with an optional login")
	case in.FromTemplate != "":
		return s.templateBase(c, in.FromTemplate)
	}
	if _, err := image.Registry(in.FromImage); err != nil {
		return base{}, 0, err
	}
	full, err := name.ParseReference(in.FromImage)
	if err != nil {
		return base{}, 0, err
	}
	if full.Name() == baseImage {
		return s.templateBase(c, engine.DefaultTemplate)
	}
	// As in a Dockerfile, a template of the image's name wins, which serves an engine without a registry.
	// But no build stacks on its own result.
	if ref, err := engine.ParseTemplateRef(in.FromImage); err == nil && ref.Name == building {
		return base{from: full.Name()}, 0, nil
	}
	if strings.ContainsAny(in.FromImage, "$\"'\\ \t\r\n") || strings.HasPrefix(in.FromImage, "-") {
		return base{}, 0, invalid("%.200q is not an image", in.FromImage)
	}
	return base{from: in.FromImage}, 0, nil
}

func (s server) templateBase(c *edge.Call, templateID string) (base, int, error) {
	origin, err := Resolve(c, s.Edge, templateID)
	if err != nil {
		return base{}, 0, err
	}
	if origin.Snapshot != "" {
		return base{}, 0, edge.Unsupported("a snapshot as the base of a build")
	}
	template, err := s.Templates.Get(c, c.Caller, origin.Template)
	if isMissing(err) && slices.Contains(templates.StockNames(), origin.Template) {
		return base{from: origin.Template, provisioned: true}, 0, nil // The native build has it built first.
	}
	if err != nil {
		return base{}, 0, err
	}
	config := template.Manifest.Config
	return base{
		from: origin.Template, user: config.User, workdir: config.Workdir,
		provisioned: config.User == defaultUser && config.Workdir != "" || slices.Equal(config.Shell, loginShell),
	}, cmp.Or(config.Resources.DiskMiB, int(template.Manifest.Rootfs.ImageSize>>20)), nil
}
