package service

import (
	"cmp"
	"context"
	"slices"

	"example.com/space/engine"
	"example.com/space/engine/internal/dockerfile"
	"example.com/space/engine/internal/image"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/workerapi"
)

// buildInputs is what a build reads.
type buildInputs struct {
	needs engine.BuildNeeds
	// templates are the bases that are not in registries.
	templates map[string]workerapi.Release
	// parent is the base whose configuration the result inherits, if any.
	parent string
}

// sizing stands for the result when its size is chosen: it has its parent's defaults, and its disk holds any of the templates.
func (in buildInputs) sizing() workerapi.Release {
	release := in.templates[in.parent]
	for _, base := range in.templates {
		release.Manifest.Rootfs.ImageSize = max(release.Manifest.Rootfs.ImageSize, base.Manifest.Rootfs.ImageSize)
	}
	return release
}

func (s *Builds) inputsOf(ctx context.Context, caller Caller, request engine.CreateBuild) (buildInputs, error) {
	in := buildInputs{needs: engine.BuildNeeds{Sources: []string{}, Registries: []string{}}, templates: map[string]workerapi.Release{}}
	switch {
	case request.Archive:
		return in, nil
	case request.Image != "":
		err := in.addImage(request.Image)
		return in, err
	}
	file, err := dockerfile.Parse(request.Dockerfile, request.Args, request.Target)
	if err != nil {
		return in, err
	}
	outline := file.Outline()
	in.needs.Sources = append(in.needs.Sources, outline.Sources...)
	if in.parent, err = parentOf(file); err != nil {
		return in, err
	}
	for _, base := range outline.Bases {
		template, found, err := s.baseTemplate(ctx, caller, base)
		if found {
			in.templates[base] = releaseOf(template)
		} else if err == nil {
			err = in.addImage(base)
		}
		if err != nil {
			return in, err
		}
	}
	return in, nil
}

func (in *buildInputs) addImage(ref string) error {
	host, err := image.Registry(ref)
	if err == nil && !slices.Contains(in.needs.Registries, host) {
		in.needs.Registries = append(in.needs.Registries, host)
	}
	return err
}

// parentOf follows FROM from the target to an outside base. It is empty for scratch.
func parentOf(file *dockerfile.File) (string, error) {
	stages, err := file.Plan(nil)
	if err != nil {
		return "", err
	}
	stage := stages[len(stages)-1]
	for stage.Parent != dockerfile.NoStage {
		stage = stages[stage.Parent]
	}
	return stage.Base, nil
}

// baseTemplate finds the template that a FROM names. It wins over an image of that name, as a local image does in Docker.
func (s *Builds) baseTemplate(ctx context.Context, caller Caller, base string) (template engine.Template, found bool, err error) {
	ref, err := engine.ParseTemplateRef(base)
	if err != nil {
		return template, false, nil // Only an image can have such a name.
	}
	_, template, err = s.templates.resolveOrBuild(ctx, caller, base)
	if engine.CodeOf(err) == engine.CodeNotFound && ref.String() != engine.DefaultTemplate && !isStock(ref) {
		return template, false, nil
	}
	err = cmp.Or(err, store.RequireImage(template, "be the base of a build"))
	return template, err == nil, err
}
