package build

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"net/http"
	"strconv"

	"al.essio.dev/pkg/shellescape"
	"golang.org/x/sync/errgroup"

	"example.com/space/engine"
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
		OpenGate: b.openGate, Secrets: b.spec.Network.Secrets, Emit: b.events.emit, ExtraSteps: b.publishSteps,
		Policy: b.spec.Network.Policy, Admit: config.Admit, Client: b.agents.client(b.begin.MountedSecrets),
		Contexts: map[engine.ContextName]fs.FS{}, Needs: b.spec.Needs, WholeContexts: b.begin.WholeContext || b.hasContextTar,
		Content: b.cache.parts(),
	}
	for name, listing := range b.listings {
		env.Contexts[name] = contextFS{root: listing.root, content: b.cache.content()}
	}
	if b.hasArchive {
		env.Archive = b.path(archiveFile)
	}
	err = steps.Run(b.ctx, env, b.spec.Request, func(result steps.Result) (err error) {
		crashpoint.At("build's steps run")
		manifest, err = b.publish(result)
		return err
	})
	return manifest, err
}

// puller returns the build's image puller. A non-admin build gets its own partition of the layer cache, so that it
// cannot read images from hosts that its network policy denies.
func (b *build) puller() (image.Puller, error) {
	pulls, err := b.service.config.Gateway.Pulls(b.spec.Network, b.spec.Admin)
	puller := image.Puller{Dir: b.cache.images(), Transport: pulls, Credentials: b.begin.Credentials, Mirrors: b.begin.RegistryMirrors}
	if err == nil && !b.spec.Admin {
		puller.Partition = pulls.Reach()
	}
	return puller, err
}

func (b *build) openGate(m *machine.Machine, step engine.BuildStep, refused func()) (closeGate func(), err error) {
	gate, err := b.service.config.OpenGate(m, gateway.GateConfig{
		Build: b.spec.ID, Network: b.spec.Network, NamesFile: b.path(namesFile + strconv.Itoa(step.Number)),
		Record: func(decision engine.NetworkDecision) {
			if b.events.decision(step, decision); decision.Action == engine.NetworkDeny {
				refused()
			}
		},
	})
	if err != nil {
		return nil, err
	}
	return gate.Close, nil
}

// publishSteps returns the number of steps that publish reports.
func (b *build) publishSteps(config engine.ImageConfig) int {
	if configure(config, b.spec).Start != nil {
		return 3
	}
	return 2
}

// publish makes a release of the image. It stores the image last, so that a failing start command leaves no orphan in
// the blob store. Once storing has begun, it returns the manifest even with an error, so that a prune can find what was
// left.
func (b *build) publish(result steps.Result) (manifest []byte, err error) {
	bootSnapshots := b.service.config.BootSnapshots
	step := engine.BuildStep{Number: result.Steps, Total: result.Steps + b.publishSteps(result.Config)}
	var packed packing
	var release workerapi.Release

	err = b.step(&step, "compress the image", func() (cached bool, err error) {
		if packed, err = b.pack(result); err != nil {
			return false, err
		}
		if manifest, err = json.Marshal(packed.manifest(configure(result.Config, b.spec))); err == nil {
			release.Manifest, release.Digest, err = engine.ParseManifest(manifest)
		}
		return packed.stored, err
	})
	if err != nil {
		return nil, err
	}
	crashpoint.At("image packed")

	// Without a start command there is nothing to try out, and the boot snapshot can wait until the template is used.
	if release.Manifest.Config.Start != nil {
		err = b.step(&step, "boot, wait until ready, and save the VM", func() (cached bool, err error) {
			output := &stepOutput{events: b.events, step: step}
			record := func(decision engine.NetworkDecision) { b.events.decision(output.step, decision) }
			return bootSnapshots.Make(b.ctx, release, result.Size, packed.path, bootsnapshot.Observer{Output: output, Decision: record})
		})
		if failure, ok := errors.AsType[*steps.Failure](err); ok {
			failure.Command = cmp.Or(release.Manifest.Config.Start.Command, release.Manifest.Config.Start.Ready)
		}
		if err != nil {
			return nil, err
		}
		crashpoint.At("boot snapshot made")
	}

	return manifest, b.step(&step, "store the release", func() (cached bool, err error) {
		var storing errgroup.Group
		storing.Go(func() error { return bootSnapshots.Adopt(b.ctx, release, packed.path) })
		if !packed.stored {
			storing.Go(func() error { return b.upload(packed) })
		}
		return packed.stored, storing.Wait()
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

// configure applies the request's settings on top of those from the steps and their base template.
func configure(config engine.ImageConfig, spec workerapi.BuildSpec) engine.ImageConfig {
	request := spec.Request
	config.Network = cmp.Or(request.DefaultPolicy, config.Network)
	config.Resources = engine.Resources{
		VCPU:      cmp.Or(request.Resources.VCPU, config.Resources.VCPU),
		MemoryMiB: cmp.Or(request.Resources.MemoryMiB, config.Resources.MemoryMiB),
		DiskMiB:   cmp.Or(request.Resources.DiskMiB, config.Resources.DiskMiB),
	}
	if request.NoWorkdir {
		config.Workdir = ""
	}
	start := engine.Startup{Command: request.Start, Ready: request.Ready, Network: spec.Network.Policy}
	if config.Start != nil && request.Start == "" { // a ready command belongs to its start command
		start.Command, start.Ready = config.Start.Command, cmp.Or(request.Ready, config.Start.Ready)
	}
	if request.Start != "" && request.Ready == "" {
		start.Ready = shellCommandOf(config.Healthcheck)
	}
	if len(request.Labels) > 0 {
		config.Labels = maps.Collect(maps.All(config.Labels))
		maps.Copy(config.Labels, request.Labels)
	}
	if config.Start = nil; start.Command != "" || start.Ready != "" {
		config.Start = &start
	}
	return config
}

// shellCommandOf is empty if there is no check, or it is NONE.
func shellCommandOf(check *engine.Healthcheck) string {
	switch {
	case check == nil || len(check.Test) < 2:
		return ""
	case check.Test[0] == "CMD-SHELL":
		return check.Test[1]
	default:
		return shellescape.QuoteCommand(check.Test[1:])
	}
}
