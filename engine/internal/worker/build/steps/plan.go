package steps

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"

	"example.com/space/engine"
	"example.com/space/engine/internal/dockerfile"
	"example.com/space/engine/internal/image"
	"example.com/space/engine/internal/policy"
	"example.com/space/engine/internal/worker/buildvm"
)

// position is a step's place in the plan.
type position struct{ stage, step int }

// plan resolves the build's stages, and reports every error that can be found before a VM boots.
func (b *build) plan(ctx context.Context) error {
	if b.request.Dockerfile == "" {
		return b.planImage(ctx)
	}
	file, err := dockerfile.Load(b.request, func(draft []dockerfile.Stage, stage int) (engine.ImageConfig, error) {
		b.stages = draft
		config, err := b.resolve(ctx, draft[stage].Base)
		if err != nil {
			return config, b.reporter(position{stage: stage}).failure(err)
		}
		return config, nil
	})
	if err != nil {
		return err
	}
	if uploaded := (dockerfile.Outline{Sources: b.Needs}); !b.WholeContexts && !uploaded.Covers(file.Outline()) {
		return engine.Errorf(engine.CodeFailedPrecondition, "the ONBUILD triggers of a base read files that were not uploaded").
			WithReason(engine.ReasonNeedsWholeContext)
	}
	for _, text := range file.Notices() {
		b.notice(text)
	}
	stages, err := file.Plan(file.Bases)
	if err != nil {
		return err
	}
	b.setStages(stages)
	for i, stage := range b.stages {
		for j := range stage.Steps {
			if err := b.runs[i].check(position{i, j}); err != nil {
				return b.reporter(position{i, j}).failure(err)
			}
		}
	}
	return nil
}

func (b *build) setStages(stages []dockerfile.Stage) {
	b.stages = stages
	for i, mountsKey := range b.mountsKeys() {
		b.runs = append(b.runs, &stageRun{build: b, index: i, client: b.Client, mountsKey: mountsKey, done: make(chan struct{})})
	}
}

// planImage plans a pull or an import as a single stage with only a FROM.
func (b *build) planImage(ctx context.Context) (err error) {
	text := "PULL " + b.request.Image
	if b.request.Archive {
		text = "IMPORT"
	}
	b.setStages([]dockerfile.Stage{{Parent: dockerfile.NoStage, Base: wholeImage, Steps: []dockerfile.Step{{Text: text}}}})
	var found image.Image
	if b.request.Archive {
		found, err = image.OpenArchive(ctx, b.Archive, b.ScratchDir)
	} else {
		found, err = b.Puller.Resolve(ctx, b.request.Image, true)
	}
	if err == nil {
		b.images[wholeImage], b.stages[0].Config = found, found.Config
		err = b.adopt(found, &b.stages[0].Config)
	}
	if err != nil {
		return b.reporter(position{}).failure(err)
	}
	return nil
}

// adopt gives a pulled template the settings that it was pushed with, and the build its size.
func (b *build) adopt(found image.Image, config *engine.ImageConfig) error {
	settings, asked := found.Template, b.request.Resources
	if settings.Start != "" || settings.Ready != "" {
		config.Start = &engine.Startup{Command: settings.Start, Ready: settings.Ready}
	}
	if settings.Network != nil && b.request.DefaultPolicy == nil {
		canonical, err := policy.Canonical(*settings.Network)
		if err != nil {
			return fmt.Errorf("the image's network policy: %w", err)
		}
		if i := slices.IndexFunc(canonical.Egress.Allow, policy.MayBeLocal); i >= 0 && !found.Local && !b.request.TrustPolicy {
			return engine.Errorf(engine.CodeForbidden, "the image's network policy allows %s, which may be your host or network: "+
				"keep it with --trust-policy, or replace it with --default-net", canonical.Egress.Allow[i])
		}
		config.Network = &canonical
	}
	if config.Resources = settings.Resources; settings.Resources == (engine.Resources{}) {
		return nil
	}
	b.Size = engine.Resources{
		VCPU:      cmp.Or(asked.VCPU, min(settings.Resources.VCPU, runtime.NumCPU()), b.Size.VCPU),
		MemoryMiB: cmp.Or(asked.MemoryMiB, settings.Resources.MemoryMiB, b.Size.MemoryMiB),
		DiskMiB:   cmp.Or(asked.DiskMiB, settings.Resources.DiskMiB, b.Size.DiskMiB),
	}
	if err := settings.Resources.Validate(); err != nil {
		return fmt.Errorf("the image's size: %w", err)
	}
	return b.Admit(b.Size)
}

// wholeImage is the base of a pull or an import. No template has this name.
const wholeImage = "(image)"

func (b *build) resolve(ctx context.Context, base string) (config engine.ImageConfig, err error) {
	if release, isTemplate := b.Templates[base]; isTemplate {
		return release.Manifest.Config, nil
	}
	b.images[base], err = b.Puller.Resolve(ctx, base, b.request.Pull)
	return b.images[base].Config, err
}

// check verifies that a step's sources and secrets exist, and records the context's digests for its cache key.
func (s *stageRun) check(at position) error {
	step := s.step(at)
	if count := len(step.StageReads()); count > buildvm.MaxSources {
		return engine.Errorf(engine.CodeInvalidRequest,
			"a step can read from %d other images, not %d: gather some of them in a stage of their own", buildvm.MaxSources, count)
	}
	for _, mount := range step.Mounts() {
		switch {
		case !mount.Required || !s.lacks(mount):
		case mount.Kind == dockerfile.MountSSH:
			return engine.Errorf(engine.CodeInvalidRequest, "the SSH agent %s is required: build with --ssh %[1]s", mount.ID)
		default:
			return engine.Errorf(engine.CodeInvalidRequest,
				"the secret %s is required: build with --secret id=%[1]s,src=FILE, or with --secret %[1]s for one of the engine's", mount.ID)
		}
	}
	for _, read := range step.ContextReads() {
		digest, err := digestOfRead(s.Contexts[read.Context], read.Copy)
		if err != nil {
			return err
		}
		s.content[at] = append(s.content[at], digest)
	}
	return nil
}

func (b *build) step(at position) dockerfile.Step { return b.stages[at.stage].Steps[at.step] }

func (b *build) stepsBefore(stage int) (count int) {
	for _, earlier := range b.stages[:stage] {
		count += len(earlier.Steps)
	}
	return count
}

func (b *build) reporter(at position) *reporter {
	step, extra := b.step(at), b.ExtraSteps(b.stages[len(b.stages)-1].Config)
	return &reporter{emit: b.Emit, step: engine.BuildStep{
		Number: b.stepsBefore(at.stage) + at.step + 1, Total: b.stepsBefore(len(b.stages)) + extra,
		Stage: b.stages[at.stage].Label, Line: step.Line, Instruction: step.Text,
	}}
}
