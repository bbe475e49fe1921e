// Package steps runs a build's steps in forges, and skips those whose result is in the cache.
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
	"example.com/space/engine/internal/worker/disk"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/workerapi"
)

// Env is what a build runs with.
type Env struct {
	BuildVM buildvm.Config
	Size    engine.Resources
	// CacheDir is one scope's. See Entries for what may be removed from it.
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
	// Policy is the build's. Refusals counts what the network has refused the build so far, and may be nil.
	Policy   engine.NetworkPolicy
	Refusals func() int64
	// Emit is called by one goroutine at a time, and fills in Seq and Time.
	Emit func(engine.BuildEvent)
	// ExtraSteps are counted in each step's Total, and run by the caller afterwards.
	ExtraSteps int
}

// Result is what the steps made.
type Result struct {
	// Image is an ext4 image in ScratchDir.
	Image string
	// ID is the same for as long as the files are. It is fit to name a file.
	ID     string
	Config engine.ImageConfig
	Steps  int
}

// Failure is the error of a step.
type Failure struct{ engine.BuildFailure }

func (f *Failure) Error() string { return f.Message }

// Unwrap gives engine.CodeOf the failure's code.
func (f *Failure) Unwrap() error { return engine.Errorf(f.Code, "%s", f.Message) }

// Run builds the image that a request describes. When it returns, its VMs have ended and its results are in the cache.
func Run(ctx context.Context, env Env, request engine.CreateBuild) (Result, error) {
	b := newBuild(env, request)
	defer b.finish()
	result, err := b.run(ctx)
	if err != nil && ctx.Err() != nil {
		return Result{}, ctx.Err()
	}
	return result, err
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
	files, err := b.pathOf(ctx, b.built[last])
	if err != nil {
		return Result{}, err
	}
	result := Result{Image: b.cache.scratchPath(), ID: string(b.built[last].id), Config: b.stages[last].Config, Steps: b.stepsBefore(len(b.stages))}
	return result, disk.Clone(files, result.Image)
}

// finish never fails a build: the image is whole without the cache.
func (b *build) finish() {
	b.closeBuildVM()
	if b.mounts != "" {
		b.cache.put(b.mountsKey(), layer{id: newLayerID(), path: b.mounts})
	}
	if err := errors.Join(b.untidy, b.cache.wait()); err != nil {
		b.notice(fmt.Sprintf("some of this build could not be kept for the next one: %v", err))
	}
}

func (b *build) notice(text string) { b.Emit(engine.BuildEvent{Type: engine.BuildNotice, Text: text}) }
