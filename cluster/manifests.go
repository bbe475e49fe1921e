package cluster

import (
	"crypto/rand"
	"errors"

	"example.com/space/cluster/internal/deploy"
	"example.com/space/cluster/internal/kubecontext"
	"example.com/space/cluster/internal/mode"
	"example.com/space/engine"
)

// KubernetesOptions are the user's choices for a cluster of their own.
type KubernetesOptions = mode.Kubernetes

// ManifestOptions says what Manifests prints.
type ManifestOptions struct {
	KubernetesOptions
	Image string
	VMM   engine.VMMName
	// NewSecrets adds the Secrets, newly generated, with the credentials that the environment has.
	NewSecrets bool
}

// Manifests returns the engine's Kubernetes objects as YAML. It reads nothing of any home.
func Manifests(options ManifestOptions) ([]byte, error) {
	settings, err := kubecontext.ApplyOptions(deploy.Settings{Image: options.Image, VMM: options.VMM}, options.KubernetesOptions)
	if err != nil {
		return nil, err
	}
	if options.Image == "" {
		return nil, errors.New("--image is empty: name the image that `space up --context` pushed")
	}
	if !options.NewSecrets {
		return deploy.Render(withExamples(settings))
	}
	if settings, err = kubecontext.AddCredentials(settings, options.KubernetesOptions); err != nil {
		return nil, err
	}
	settings.AdminToken = rand.Text() + rand.Text()
	if settings.Secrets, err = deploy.NewSecrets(); err != nil {
		return nil, err
	}
	return deploy.Render(settings)
}

// withExamples gives required settings example values, so that an overlay can be printed before anything is set up.
func withExamples(settings deploy.Settings) deploy.Settings {
	if settings.Overlay != deploy.OverlayKind && settings.S3.Bucket == "" {
		settings.S3.Bucket = deploy.ExampleBucket
	}
	if settings.Overlay != deploy.OverlayEKS {
		return settings
	}
	if settings.APIURL == "" && settings.DataPlaneURL == "" {
		settings.APIURL, settings.DataPlaneURL = "https://"+deploy.ExampleAPIHost, "https://"+deploy.ExampleDataPlaneHost
	}
	if settings.S3.RoleARN == "" {
		settings.S3.RoleARN = deploy.ExampleRoleARN
	}
	return settings
}
