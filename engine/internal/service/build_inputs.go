package service

import (
	"cmp"
	"context"
	"maps"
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
	// sources has what needs asks of every context.
	sources map[engine.ContextName][]string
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
	file, err := dockerfile.Load(request, func(draft []dockerfile.Stage, stage int) (engine.ImageConfig, error) {
		base := draft[stage].Base
		template, found, err := s.baseTemplate(ctx, caller, base)
		if found {
			in.templates[base] = releaseOf(template)
		} else if err == nil {
			err = in.addImage(base)
		}
		return template.Manifest.Config, err
	})
	if err != nil {
		return in, err
	}
	in.parent, in.sources = file.Parent(), file.Outline().Sources
	in.needs.Sources, in.needs.Contexts = append(in.needs.Sources, in.sources[engine.MainContext]...), maps.Clone(in.sources)
	delete(in.needs.Contexts, engine.MainContext)
	return in, nil
}

func (in *buildInputs) addImage(ref string) error {
	host, err := image.Registry(ref)
	if err == nil && !slices.Contains(in.needs.Registries, host) {
		in.needs.Registries = append(in.needs.Registries, host)
	}
	return err
}

// baseTemplate finds the template that a FROM names. It wins over an image of that name, as a local image does in Docker.
func (s *Builds) baseTemplate(ctx context.Context, caller Caller, base string) (template engine.Template, found bool, err error) {
	if base == dockerfile.GitBase {
		base = engine.DefaultTemplate
	}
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
