package cli

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"time"

	"example.com/space/cli/internal/progress"
	"example.com/space/cli/internal/templatebuild"
	"example.com/space/cluster"
	"example.com/space/engine"
	"example.com/space/engine/client"
	"example.com/space/engine/lib/aptprogress"
	"example.com/space/templates"
)

// baseImages finds the names that are written out in FROM lines. The engine builds a stock template that it misses.
func baseImages(dockerfile string) (images []string) {
	for _, from := range regexp.MustCompile(`(?im)^\s*FROM\s+(?:--\S+\s+)*(\S+)`).FindAllStringSubmatch(dockerfile, -1) {
		images = append(images, from[1])
	}
	return images
}

// prepareStock makes a missing stock template on this host, where that is much faster than in the engine's VMs. If it
// cannot, the engine builds the template when it is asked for.
func (a *app) prepareStock(ctx context.Context, ref string) error {
	name := strings.TrimSuffix(ref, ":"+engine.DefaultTag)
	if len(templates.StockPackages(name)) == 0 {
		return nil
	}
	api, err := a.client()
	if err != nil {
		return err
	}
	home, err := cluster.DefaultHome()
	if err != nil || !(thisHost{}).Local() || !home.ShouldBuildStock(ctx, api, name) {
		return nil //nolint:nilerr // there is no home to build it in
	}
	a.Noticef("Building %s, since this is its first use.", name)
	err = a.operate(false, func(operator cluster.Operator) error { return home.BuildStock(ctx, api, name, operator) })
	if err != nil && ctx.Err() == nil {
		a.Noticef("It cannot be built on this host, so it is built in a VM, which is slower: %v", err)
	}
	return ctx.Err()
}

// prepareE2BBase builds the default template of E2B's SDKs, whose requests would time out while the engine built it.
func (a *app) prepareE2BBase(ctx context.Context) {
	api, err := a.client()
	if err != nil {
		return
	}
	asking, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if _, err := api.Template(asking, templates.E2BBase); engine.CodeOf(err) != engine.CodeNotFound {
		return
	}
	if base, err := api.Template(asking, engine.DefaultTemplate); err != nil || !templates.IsBase(base.Manifest) {
		return
	}
	if err = a.prepareStock(ctx, templates.E2BBase); err == nil {
		if _, err = api.Template(ctx, templates.E2BBase); engine.CodeOf(err) == engine.CodeNotFound {
			recipe, _ := templates.Stock(templates.E2BBase)
			err = a.operate(false, func(operator cluster.Operator) error {
				operator.Progress.Start("Building " + templates.E2BBase + ", for E2B's SDKs")
				_, err := api.Build(ctx, client.BuildOptions{Request: recipe})
				if err == nil {
					operator.Progress.Done("")
				}
				return err
			})
		}
	}
	if err != nil {
		a.Noticef("E2B's SDKs have no default template: %v\nTo give them base instead: space template tag base %s", err, templates.E2BBase)
	}
}

// onceStockIsBuilt makes a request, and if that starts the first build of a stock template, shows it and asks again.
func onceStockIsBuilt[T any](ctx context.Context, a *app, request func() (T, error)) (T, error) {
	return templatebuild.RetryAfterStockBuild(request, func(id engine.BuildID) error { return a.awaitStock(ctx, id) })
}

// awaitStock leaves the build running if ctx ends, since others may be waiting for it.
func (a *app) awaitStock(ctx context.Context, id engine.BuildID) error {
	api, err := a.client()
	if err != nil {
		return err
	}
	build, err := api.GetBuild(ctx, id)
	if err != nil {
		return err
	}
	steps := progress.New(a.Console)
	steps.Start("Building " + build.Template + ", since this is its first use")
	apt := aptprogress.Writer{Report: steps.Detail}
	_, err = api.WaitBuild(ctx, id, func(event engine.BuildEvent) {
		if event.Type == engine.BuildOutput {
			_, _ = apt.Write([]byte(event.Text)) // it never fails
		}
	})
	if err == nil {
		steps.Done("")
	}
	if steps.Close(); errors.Is(err, context.Canceled) {
		a.Noticef("The build continues in the background. To follow it: space template logs -f %s", id)
	}
	return explainBuild(err)
}
