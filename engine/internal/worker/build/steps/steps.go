// Package steps runs a build's steps in build VMs. It stores each step's result in the build cache as a reflinked disk
// image, and skips the steps whose results are already there.
package steps

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"

	"example.com/space/engine"
	"example.com/space/engine/internal/image"
	"example.com/space/engine/internal/worker/buildvm"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/workerapi"
)

// Env holds a build's inputs and dependencies.
type Env struct {
	BuildVM buildvm.Config
	Size    engine.Resources
	// CacheDir is the cache of the build's scope. See Entries for what may be removed from it.
	CacheDir string
	// ScratchDir is the build's own, in the same pool. The caller makes and removes it.
	ScratchDir string
	// Context implements fs.ReadLinkFS, and FileInfo.Sys of a regular file is its engine.Digest. It may be nil.
	Context       fs.FS
	Templates     map[string]workerapi.Release
	TemplateImage func(context.Context, workerapi.Release) (path string, err error)
	Puller        image.Puller
	// Archive is the path of the uploaded archive.
	Archive  string
	Fetch    func(ctx context.Context, url string) (*http.Response, error)
	OpenGate func(m *machine.Machine, offline bool) (closeGate func(), err error)
	Secrets  []workerapi.SecretBinding
	// Policy is the build's network policy. Refusals returns how often the gateway has denied the build so far, and may
	// be nil.
	Policy   engine.NetworkPolicy
	Refusals func() int64
	// Emit is called by one goroutine at a time, and fills in Seq and Time.
	Emit func(engine.BuildEvent)
	// ExtraSteps returns how many steps the caller runs afterwards, for an image with that configuration. They count
	// in each step's Total.
	ExtraSteps func(engine.ImageConfig) int
}

// Result is what the steps made.
type Result struct {
	// Image is an ext4 image, which must not be written.
	Image string
	// Template is the release that the image descends from, if any.
	Template *workerapi.Release
	// Lineage identifies the image's files, and then those of the steps before it, back to but without Template. The
	// ids are safe to use as file names.
	Lineage []LayerID
	Config  engine.ImageConfig
	Steps   int
}

// Failure is the error of a step.
type Failure struct{ engine.BuildFailure }

func (f *Failure) Error() string { return f.Message }

// Unwrap gives engine.CodeOf the failure's code, and engine.ReasonOf its reason.
func (f *Failure) Unwrap() error { return engine.Errorf(f.Code, "%s", f.Message).WithReason(f.Reason) }

// Run builds the image that a request describes, and passes it to publish. Meanwhile it ends its VM and stores the
// steps' results in the cache, and it returns when those are done too.
func Run(ctx context.Context, env Env, request engine.CreateBuild, publish func(Result) error) error {
	b := newBuild(env, request)
	result, err := b.run(ctx)
	finished := make(chan error, 1)
	go func() { finished <- b.finish() }()
	if err == nil {
		err = publish(result)
	} else if ctx.Err() != nil {
		err = ctx.Err()
	}
	if cacheErr := <-finished; cacheErr != nil { // the image is complete without the cache
		b.notice(fmt.Sprintf("some results of this build could not be cached: %v", cacheErr))
	}
	return err
}

func (b *build) run(ctx context.Context) (Result, error) {
	if err := b.plan(ctx); err != nil {
		return Result{}, err
	}
	for i := range b.stages {
		if err := b.buildStage(ctx, i); err != nil {
			return Result{}, err
		}
	}
	last := len(b.stages) - 1
	files := b.built[last]
	image, err := b.pathOf(ctx, files)
	result := Result{
		Image: image, Template: files.origin, Lineage: files.lineage, Config: b.stages[last].Config,
		Steps: b.stepsBefore(len(b.stages)),
	}
	if files.empty() {
		result.Lineage = []LayerID{files.id}
	}
	return result, err
}

// finish closes the build VM and waits for the cache.
func (b *build) finish() error {
	b.closeBuildVM()
	if b.mounts != "" {
		b.cache.put(b.mountsKey(), layer{id: newLayerID(), path: b.mounts})
	}
	return errors.Join(b.closeErr, b.cache.wait())
}

func (b *build) notice(text string) { b.Emit(engine.BuildEvent{Type: engine.BuildNotice, Text: text}) }
