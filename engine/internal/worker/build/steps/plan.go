package steps

import (
	"context"
	"slices"

	"example.com/space/engine"
	"example.com/space/engine/internal/dockerfile"
	"example.com/space/engine/internal/image"
	"example.com/space/engine/internal/worker/buildvm"
	"example.com/space/engine/internal/workerapi"
)

// position is a step's place in the plan.
type position struct{ stage, step int }

// plan resolves the build's stages, and reports every error that can be found before a VM boots.
func (b *build) plan(ctx context.Context) error {
	if b.request.Dockerfile == "" {
		return b.planImage(ctx)
	}
	file, err := dockerfile.Parse(b.request.Dockerfile, b.request.Args, b.request.Target)
	if err != nil {
		return err
	}
	for _, text := range file.Notices() {
		b.notice(text)
	}
	if b.stages, err = file.Plan(nil); err != nil {
		return err
	}
	bases := map[string]engine.ImageConfig{}
	for i, stage := range b.stages {
		if stage.Base == "" {
			continue
		}
		if bases[stage.Base], err = b.resolve(ctx, stage); err != nil {
			return b.reporter(position{stage: i}).failure(err)
		}
	}
	if b.stages, err = file.Plan(bases); err != nil {
		return err
	}
	for i, stage := range b.stages {
		for j := range stage.Steps {
			if err := b.check(position{i, j}); err != nil {
				return b.reporter(position{i, j}).failure(err)
			}
		}
	}
	return nil
}

// planImage plans a pull or an import as a single stage with only a FROM.
func (b *build) planImage(ctx context.Context) (err error) {
	text := "PULL " + b.request.Image
	if b.request.Archive {
		text = "IMPORT"
	}
	b.stages = []dockerfile.Stage{{Parent: dockerfile.NoStage, Base: wholeImage, Steps: []dockerfile.Step{{Text: text}}}}
	var found image.Image
	if b.request.Archive {
		found, err = image.OpenArchive(ctx, b.Archive, b.ScratchDir)
	} else {
		found, err = b.Puller.Resolve(ctx, b.request.Image, true)
	}
	if err != nil {
		return b.reporter(position{}).failure(err)
	}
	if len(found.OnBuild) > 0 {
		b.notice("the image's ONBUILD triggers are dropped: a build from this template will not run them")
	}
	b.images[wholeImage], b.stages[0].Config = found, found.Config
	return nil
}

// wholeImage is the base of a pull or an import. No template has this name.
const wholeImage = "(image)"

func (b *build) resolve(ctx context.Context, stage dockerfile.Stage) (config engine.ImageConfig, err error) {
	if release, isTemplate := b.Templates[stage.Base]; isTemplate {
		return release.Manifest.Config, nil
	}
	found, resolved := b.images[stage.Base]
	if !resolved {
		if found, err = b.Puller.Resolve(ctx, stage.Base, b.request.Pull); err != nil {
			return config, err
		}
		b.images[stage.Base] = found
	}
	if len(found.OnBuild) > 0 && !stage.Implicit {
		return config, engine.Errorf(engine.CodeInvalidRequest,
			"%s has ONBUILD triggers, such as %.100q, which are not supported: start from its own base, and write them out",
			stage.Base, found.OnBuild[0])
	}
	return found.Config, nil
}

// check verifies that a step's sources and secrets exist, and records the context's digests for its cache key.
func (b *build) check(at position) error {
	step := b.step(at)
	if count := len(step.StageReads()); count > buildvm.MaxSources {
		return engine.Errorf(engine.CodeInvalidRequest,
			"a step can read from %d other images, not %d: gather some of them in a stage of their own", buildvm.MaxSources, count)
	}
	for _, mount := range step.Mounts() {
		if _, given := b.placeholder(mount.ID); mount.Kind == dockerfile.MountSecret && mount.Required && !given {
			return engine.Errorf(engine.CodeInvalidRequest, "the secret %s is required: build with --secret %[1]s", mount.ID)
		}
	}
	for _, read := range step.ContextReads() {
		digest, err := digestOfRead(b.Context, read)
		if err != nil {
			return err
		}
		b.content[at] = append(b.content[at], digest)
	}
	return nil
}

func (b *build) placeholder(name string) (placeholder string, given bool) {
	i := slices.IndexFunc(b.Secrets, func(secret workerapi.SecretBinding) bool { return secret.Name == name })
	if i < 0 {
		return "", false
	}
	return b.Secrets[i].Placeholder, true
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
