// Package image reads container images from registries and archives. It checks every byte against its digest, and
// unpacks nothing: a layer is handed on as a tar.
package image

import (
	"context"
	"io"

	"example.com/space/engine"
)

// Image is a container image for the guests' platform.
type Image struct {
	// ID names the configuration and the layers' contents, however they are compressed and wherever they came from.
	ID     engine.Digest
	Config engine.ImageConfig
	// Template is set in an image that was pushed as a template. It is not checked.
	Template engine.TemplateSettings
	// Local reports that the image comes from a registry on the user's own machine.
	Local  bool
	Layers []Layer
}

// Layer is one set of changes to the files. The lowest comes first.
type Layer struct {
	Name string
	// Open returns the uncompressed tar. Read it to its end: a corrupt one ends in an error that says so.
	// progress may be nil. It is called only during Open and Read, on their goroutine. Downloads of later layers go
	// on until ctx ends.
	Open func(ctx context.Context, progress func(engine.Transfer)) (io.ReadCloser, error)
}
