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
	"example.com/space/engine/internal/worker/delta"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/workerapi"
)

// Env holds a build's inputs and dependencies.
type Env struct {
	BuildVM buildvm.Config
	Size    engine.Resources
	// Admit returns an error if the host has no capacity for another VM of that size.
	Admit func(engine.Resources) error
	// CacheDir is the cache of the build's scope. See Entries for what may be removed from it.
	CacheDir string
	// ScratchDir is the build's own, in the same pool. The caller makes and removes it.
	ScratchDir string
	// Contexts implement fs.ReadLinkFS, and FileInfo.Sys of a regular file is its engine.Digest.
	Contexts map[engine.ContextName]fs.FS
	// Needs is what the client was asked for, and so all that the contexts hold unless WholeContexts is set.
	Needs         map[engine.ContextName][]string
	WholeContexts bool
	// Content holds the files of imported and exported caches.
	Content       delta.PartStore
	Templates     map[string]workerapi.Release
	TemplateImage func(context.Context, workerapi.Release) (path string, err error)
	Puller        image.Puller
	// Archive is the path of the uploaded archive.
	Archive string
	Fetch   func(ctx context.Context, url string) (*http.Response, error)
	// OpenGate gives a VM its network for a step, and calls refused whenever the gateway denies it something.
	OpenGate func(m *machine.Machine, step engine.BuildStep, refused func()) (closeGate func(), err error)
	Secrets  []workerapi.SecretBinding
	Client   Client
	// Policy is the build's network policy.
	Policy engine.NetworkPolicy
	// Emit fills in Seq and Time.
	Emit func(engine.BuildEvent)
	// ExtraSteps returns how many steps the caller runs afterwards, for an image with that configuration. They count
	// in each step's Total.
	ExtraSteps func(engine.ImageConfig) int
}

// Client is what a build's client lends to the steps that mount it.
type Client struct {
	engine.MountedSecrets
	// AskAgent passes a request to one of the SSH agents.
	AskAgent func(ctx context.Context, agent string, request []byte) (reply []byte, err error)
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
	// Size is Env's, with the defaults of a pulled template.
	Size engine.Resources
}

// Failure is the error of a step.
type Failure struct {
	engine.BuildFailure
	// Command is what failed after the Dockerfile's steps, if a command did.
	Command string
	// State is nil if there are no files to look at. It needs Env.ScratchDir.
	State *FailedState
}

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
		if failure, ok := errors.AsType[*Failure](err); ok && failure.Command != "" {
			failure.State = b.stateOfImage(failure.Command)
		}
	} else if ctx.Err() != nil {
		err = ctx.Err()
	}
	if cacheErr := <-finished; cacheErr != nil { // the image is complete without the cache
		b.notice(fmt.Sprintf("some results of this build could not be cached: %v", cacheErr))
	}
	// A FailedState keeps the build, and must keep no secret.
	b.Client, b.Puller, b.images = Client{}, image.Puller{}, nil
	for _, run := range b.runs {
		run.client = Client{}
	}
	return err
}

func (b *build) run(ctx context.Context) (Result, error) {
	if err := b.plan(ctx); err != nil {
		return Result{}, err
	}
	b.importCaches()
	if err := b.buildStages(ctx); err != nil {
		return Result{}, err
	}
	if b.request.ExportCache {
		if err := b.exportCache(ctx); err != nil {
			return Result{}, fmt.Errorf("export the cache: %w", err)
		}
	}
	last := len(b.stages) - 1
	files := b.runs[last].result
	image, err := b.pathOf(ctx, files)
	result := Result{
		Image: image, Template: files.origin, Lineage: files.lineage, Config: b.stages[last].Config,
		Steps: b.stepsBefore(len(b.stages)), Size: b.Size,
	}
	if files.empty() {
		result.Lineage = []LayerID{files.id}
	}
	return result, err
}

// finish closes the build VMs and waits for the cache.
func (b *build) finish() error {
	for _, run := range b.runs {
		b.closeVM(run.spare.Swap(nil))
	}
	err := b.closing.Wait()
	for k, path := range b.mounts {
		b.cache.put(k, layer{id: newLayerID(), path: path})
	}
	return errors.Join(err, b.cache.wait())
}

func (b *build) notice(text string) { b.Emit(engine.BuildEvent{Type: engine.BuildNotice, Text: text}) }
