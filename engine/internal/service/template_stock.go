package service

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
	"example.com/space/templates"
)

func isStock(ref engine.TemplateRef) bool {
	return slices.Contains(templates.StockNames(), ref.String())
}

// withAdvice adds the ways to get a template to the error for one that does not exist.
func withAdvice(ref engine.TemplateRef, err error) error {
	switch {
	case engine.CodeOf(err) != engine.CodeNotFound || ref.String() == engine.DefaultTemplate:
		return err
	case isStock(ref):
		return engine.Errorf(engine.CodeNotFound,
			"template %[1]s does not exist yet: its first use builds it, as with `space create %[1]s`", ref).
			WithReason(engine.ReasonNoTemplate)
	default:
		return fmt.Errorf("%w; the stock templates are %s, and `space template pull IMAGE` makes one from a registry's image",
			err, strings.Join(templates.StockNames(), ", "))
	}
}

// resolveOrBuild resolves a template for use. For a stock template that is missing, it starts the build and says to try again.
func (s *Templates) resolveOrBuild(ctx context.Context, caller Caller, text string) (engine.TemplateRef, engine.Template, error) {
	ref, template, err := s.resolve(ctx, caller, text)
	if engine.CodeOf(err) != engine.CodeNotFound || !isStock(ref) {
		return ref, template, err
	}
	// No idempotency key holds a newline.
	unlock, err := s.keys.Lock(ctx, orgKey{caller.Org, "stock\n" + ref.Name})
	if err != nil {
		return ref, template, err
	}
	defer unlock()
	running, err := s.Store.Builds(ctx, caller.Org, store.BuildQuery{Template: ref.String(), State: engine.BuildRunning, Limit: 1})
	if err != nil {
		return ref, template, err
	}
	if len(running) > 0 {
		return ref, template, beingBuilt(running[0].Build)
	}
	// A build may have ended since the first look.
	if _, template, err = s.resolve(ctx, caller, text); engine.CodeOf(err) == engine.CodeNotFound {
		err = s.builds.buildStock(ctx, caller, ref)
	}
	return ref, template, err
}

// buildStock starts the build of a stock template, and returns the error to answer with meanwhile.
func (s *Builds) buildStock(ctx context.Context, caller Caller, ref engine.TemplateRef) error {
	recipe, _ := templates.Stock(ref.Name)
	caller.Admin = caller.Admin || engine.IsSharedTemplate(ref.Name) // The recipe is the engine's own, and pulls nothing.
	build, err := s.create(ctx, caller, engine.NewBuildID(), recipe)
	if err != nil {
		return err
	}
	if err := s.start(ctx, build, engine.StartBuild{}); err != nil {
		return errors.Join(err, s.cancel(ctx, build))
	}
	return beingBuilt(build)
}

func beingBuilt(build engine.Build) error {
	err := engine.Errorf(engine.CodeServiceUnavailable,
		"template %s is being built for its first use: try again when build %s has ended", build.Template, build.ID)
	err.Details = []engine.Detail{{Key: "build_id", Value: string(build.ID)}}
	return err
}
