package build

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"os"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/crashpoint"
	"example.com/space/engine/internal/image"
	"example.com/space/engine/internal/worker/bootsnapshot"
	"example.com/space/engine/internal/worker/build/steps"
	"example.com/space/engine/internal/worker/gateway"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/workerapi"
)

// The names in a build's folder.
const (
	stepsDir    = "steps"
	stagedDir   = "staged"
	archiveFile = "archive"
	packedFile  = "rootfs.zst"
	namesFile   = "names"
)

// publishSteps is the number of steps that publish reports.
const publishSteps = 3

func (b *build) run() (manifest []byte, err error) {
	config := b.service.config
	puller, err := b.puller()
	if err != nil {
		return nil, err
	}
	env := steps.Env{
		BuildVM: config.BuildVM, Size: b.spec.Size, CacheDir: b.cache.steps(), ScratchDir: b.path(stepsDir),
		Templates: b.spec.Templates, TemplateImage: config.BootSnapshots.Image,
		Puller: puller,
		Fetch: func(ctx context.Context, url string) (*http.Response, error) {
			return config.Gateway.Fetch(ctx, b.spec.Network, url)
		},
		OpenGate: b.openGate, Secrets: b.spec.Network.Secrets, Emit: b.events.emit, ExtraSteps: publishSteps,
		Policy: b.spec.Network.Policy, Refusals: b.events.refusals.Load,
	}
	if b.listing != nil {
		env.Context = contextFS{root: b.listing.root, content: b.cache.content()}
	}
	if b.hasArchive {
		env.Archive = b.path(archiveFile)
	}
	result, err := steps.Run(b.ctx, env, b.spec.Request)
	if err != nil {
		return nil, err
	}
	crashpoint.At("build's steps run")
	return b.publish(result)
}

// puller returns the build's image puller. A non-admin build gets its own partition of the layer cache, so that it
// cannot read images from hosts that its network policy denies.
func (b *build) puller() (image.Puller, error) {
	pulls, err := b.service.config.Gateway.Pulls(b.spec.Network, b.spec.Admin)
	puller := image.Puller{Dir: b.cache.images(), Transport: pulls, Credentials: b.credentials}
	if err == nil && !b.spec.Admin {
		puller.Partition = pulls.Reach()
	}
	return puller, err
}

func (b *build) openGate(m *machine.Machine, offline bool) (closeGate func(), err error) {
	if offline { // without a gate, every connection is refused
		return func() {}, nil
	}
	gate, err := b.service.config.OpenGate(m, gateway.GateConfig{
		Build: b.spec.ID, Network: b.spec.Network, NamesFile: b.path(namesFile), Record: b.events.decision,
	})
	if err != nil {
		return nil, err
	}
	return gate.Close, nil
}

// publish makes a release of the image. It stores the image last, so that a failing start command leaves no orphan in
// the blob store. Once storing has begun, it returns the manifest even with an error, so that a prune can find what was
// left.
func (b *build) publish(result steps.Result) (manifest []byte, err error) {
	config := b.service.config
	step := engine.BuildStep{Number: result.Steps, Total: result.Steps + publishSteps}
	var rootfs engine.Rootfs
	var stored bool
	var release workerapi.Release

	err = b.step(&step, "compress the image", func() (cached bool, err error) {
		if rootfs, stored, err = b.pack(result); err != nil {
			return false, err
		}
		manifest, err = json.Marshal(engine.Manifest{
			FormatVersion: engine.ManifestFormat, Architecture: engine.Architecture, Rootfs: rootfs,
			Config: configure(result.Config, b.spec),
		})
		if err == nil {
			release.Manifest, release.Digest, err = engine.ParseManifest(manifest)
		}
		return stored, err
	})
	if err != nil {
		return nil, err
	}

	crashpoint.At("image packed")
	instruction := "boot and save the VM"
	if release.Manifest.Config.Start != nil {
		instruction = "boot, wait until ready, and save the VM"
	}
	err = b.step(&step, instruction, func() (cached bool, err error) {
		output := &stepOutput{events: b.events, step: step}
		return config.BootSnapshots.Make(b.ctx, release, b.spec.Size, result.Image,
			bootsnapshot.Observer{Output: output, Decision: b.events.decision})
	})
	if err != nil {
		return nil, err
	}

	crashpoint.At("boot snapshot made")
	return manifest, b.step(&step, "store the release", func() (cached bool, err error) {
		// This comes first, since a prune finds a boot snapshot by its release's image.
		if err := config.BootSnapshots.Adopt(b.ctx, release, result.Image); err != nil || stored {
			return stored, err
		}
		if err := b.upload(rootfs); err != nil {
			return false, err
		}
		crashpoint.At("image uploaded")
		b.cache.cacheRootfs(result.ID, rootfs)
		return false, nil
	})
}

// step runs work as the step after last, and advances last.
func (b *build) step(last *engine.BuildStep, instruction string, work func() (cached bool, err error)) error {
	last.Number, last.Instruction = last.Number+1, instruction
	step := *last
	b.events.emit(engine.BuildEvent{Type: engine.BuildStepStarted, Step: &step})
	cached, err := work()
	if err == nil {
		b.events.emit(engine.BuildEvent{Type: engine.BuildStepFinished, Step: &step, Cached: cached})
		return nil
	}
	if isDiskFull(err) {
		err = errDiskFull
	}
	failure := engine.BuildFailure{Code: engine.CodeOf(err), Reason: engine.ReasonOf(err), Message: err.Error(), Step: &step}
	if startup, ok := errors.AsType[*bootsnapshot.StartupError](err); ok {
		failure.Message, failure.ExitCode, failure.Output = startup.Reason, startup.ExitCode, startup.Output
	}
	return &steps.Failure{BuildFailure: failure}
}

// pack claims the compressed image with the control plane. It skips the compression if the blob store already has the
// result of an earlier build with the same files.
func (b *build) pack(result steps.Result) (rootfs engine.Rootfs, stored bool, err error) {
	if rootfs, err = b.cache.cachedRootfs(result.ID); err == nil {
		if err := b.claim(rootfs); err != nil {
			return rootfs, false, err
		}
		if size, err := b.service.config.Blobs.Stat(b.ctx, blob.RootfsKey(rootfs.Digest)); err == nil && size == rootfs.Size {
			return rootfs, true, nil
		}
	}
	if rootfs, err = bootsnapshot.Pack(b.ctx, result.Image, b.path(packedFile)); err != nil {
		return rootfs, false, err
	}
	return rootfs, false, b.claim(rootfs)
}

func (b *build) claim(rootfs engine.Rootfs) error {
	return b.service.callControl(b.ctx, func(ctx context.Context, control workerapi.Control) error {
		return control.ClaimImage(ctx, workerapi.ImageClaim{Build: b.spec.ID, Rootfs: rootfs})
	})
}

func (b *build) upload(rootfs engine.Rootfs) error {
	packed, err := os.Open(b.path(packedFile))
	if err != nil {
		return err
	}
	defer packed.Close()
	return b.service.config.Blobs.Put(b.ctx, blob.RootfsKey(rootfs.Digest), b.guard(packed), rootfs.Size)
}

// configure applies the request's settings on top of those from the steps and their base template.
func configure(config engine.ImageConfig, spec workerapi.BuildSpec) engine.ImageConfig {
	request := spec.Request
	config.Network = cmp.Or(request.DefaultPolicy, config.Network)
	config.Resources = engine.Resources{
		VCPU:      cmp.Or(request.Resources.VCPU, config.Resources.VCPU),
		MemoryMiB: cmp.Or(request.Resources.MemoryMiB, config.Resources.MemoryMiB),
		DiskMiB:   cmp.Or(request.Resources.DiskMiB, config.Resources.DiskMiB),
	}
	start := engine.Startup{Command: request.Start, Ready: request.Ready, Network: spec.Network.Policy}
	if config.Start != nil && request.Start == "" { // a ready command belongs to its start command
		start.Command, start.Ready = config.Start.Command, cmp.Or(request.Ready, config.Start.Ready)
	}
	if config.Start = nil; start.Command != "" || start.Ready != "" {
		config.Start = &start
	}
	return config
}
