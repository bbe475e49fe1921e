package image

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	dockerspec "github.com/moby/docker-image-spec/specs-go/v1"

	"example.com/space/engine"
)

// configuration is an image's config document.
type configuration struct {
	id engine.Digest
	v1.Platform
	engine.ImageExtension
	Author string                          `json:"author"`
	Config dockerspec.DockerOCIImageConfig `json:"config"`
	RootFS struct {
		Type string `json:"type"`
		// DiffIDs are the digests of the layers, uncompressed.
		DiffIDs []engine.Digest `json:"diff_ids"`
	} `json:"rootfs"`
}

func parseConfiguration(document []byte, layers int) (configuration, error) {
	c := configuration{id: engine.DigestOf(document)}
	switch err := json.Unmarshal(document, &c); {
	case err != nil:
		return c, invalid("its configuration is malformed (%v): build the image again", err)
	case !matchesPlatform(c.Platform):
		return c, wrongPlatform(c.String())
	case c.RootFS.Type != "" && c.RootFS.Type != "layers":
		return c, invalid("its root filesystem has the type %.100q, and only layers can be read: build the image again", c.RootFS.Type)
	case layers > maxLayers:
		return c, invalid("it has %d layers, and the limit is %d: merge some of its steps", layers, maxLayers)
	case len(c.RootFS.DiffIDs) != layers || slices.ContainsFunc(c.RootFS.DiffIDs, func(d engine.Digest) bool { return !d.Valid() }):
		return c, invalid("its configuration does not give a SHA-256 digest for each of its %d layers: build the image again", layers)
	default:
		return c, nil
	}
}

// image converts the configuration to an Image without layers.
func (c configuration) image() Image {
	from := c.Config
	config := engine.ImageConfig{
		User: from.User, Workdir: from.WorkingDir, Entrypoint: from.Entrypoint, Cmd: from.Cmd, Shell: from.Shell,
		Labels: from.Labels, StopSignal: from.StopSignal, OnBuild: from.OnBuild, Author: c.Author,
		ExposedPorts: slices.Sorted(maps.Keys(from.ExposedPorts)), Volumes: slices.Sorted(maps.Keys(from.Volumes)),
	}
	for _, variable := range from.Env {
		// A name without a value is unset, as in Docker.
		if name, value, set := strings.Cut(variable, "="); set && name != "" {
			if config.Env == nil {
				config.Env = map[string]string{}
			}
			config.Env[name] = value
		}
	}
	if check := from.Healthcheck; check != nil {
		config.Healthcheck = &engine.Healthcheck{
			Test: check.Test, Interval: engine.Duration(check.Interval), Timeout: engine.Duration(check.Timeout),
			StartPeriod: engine.Duration(check.StartPeriod), StartInterval: engine.Duration(check.StartInterval), Retries: check.Retries,
		}
	}
	return Image{ID: c.id, Config: config, Template: c.Template}
}
