package bench

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"example.com/space/engine"
)

// These comparisons go beyond base at its default size, whose pool is the only one that is set.
func init() {
	register("warm-any", comparison{
		title:  "space run -- true with a template and size that were used before, two a second",
		target: 1.1, pool: engine.DefaultPoolSize, burst: 10, pace: 500 * time.Millisecond,
		contenders: func(ctx context.Context, r *rig) ([]contender, error) {
			own := r.runWith("own", "--memory", "1536MiB", "--disk", "12GiB")
			return []contender{{name: "a built template, at another size", take: own}, {name: "base", take: r.runTrue}}, r.buildOwn(ctx)
		},
	})
	register("series", comparison{
		title:  "The p90 of 20 runs back to back, after a first such series",
		target: 2, maxRounds: 5, pool: engine.DefaultPoolSize,
		contenders: func(_ context.Context, r *rig) ([]contender, error) {
			return []contender{{name: "space run -- true, p90 of a series", take: r.series}, {name: "a single run", take: r.runTrue}}, nil
		},
	})
	firstRun("first-template", "The first run of a template, as soon as its build has returned", func(ctx context.Context, r *rig, _ int) ([]string, error) {
		return []string{"own"}, r.buildOwn(ctx)
	})
	firstRun("first-volume", "A run with a volume", func(ctx context.Context, r *rig, round int) (_ []string, err error) {
		if round == 0 {
			_, err = timeProcess(r.space(ctx, "volume", "create", "data"))
		}
		return []string{"--volume", "data:/data"}, err
	})
	firstRun("first-disk-larger", "The first run with a disk larger than the default", func(_ context.Context, _ *rig, round int) ([]string, error) {
		return []string{"--disk", fmt.Sprintf("%dMiB", 20<<10-round)}, nil
	})
	firstRun("first-disk-smaller", "The first run with a disk smaller than the default", func(_ context.Context, _ *rig, round int) ([]string, error) {
		return []string{"--disk", fmt.Sprintf("%dMiB", 5<<10-round)}, nil
	})
	register("first-memory", comparison{
		title:  "The first run at a new memory size",
		target: 0.4, maxRounds: 5, pool: engine.DefaultPoolSize,
		contenders: func(ctx context.Context, r *rig) ([]contender, error) {
			if _, err := os.Stat(r.Earlier); err != nil {
				return nil, fmt.Errorf("%w the last release's programs: run `make earlier-build`", errLacking)
			}
			earlier := &rig{Options: r.Options, poolSize: engine.DefaultPoolSize}
			earlier.Bin, r.beside = r.Earlier, earlier
			atNewSize := func(r *rig) func(context.Context) (sample, error) {
				memoryMiB := 1500
				return func(ctx context.Context) (sample, error) {
					memoryMiB += 2
					return r.runWith("--memory", fmt.Sprintf("%dMiB", memoryMiB))(ctx)
				}
			}
			_, err := earlier.open(ctx)
			return []contender{{name: "space run --memory N -- true", take: atNewSize(r)}, {name: "the last release", take: atNewSize(earlier)}}, err
		},
	})
}

// firstRun compares runsc with a run that has the flags from prepare, whose own time does not count. A disk shrinks from
// round to round, so that no VM from an earlier round fits.
func firstRun(name, title string, prepare func(ctx context.Context, r *rig, round int) (flags []string, err error)) {
	register(name, comparison{
		title: title, target: 1.5, maxRounds: 10, pool: engine.DefaultPoolSize,
		contenders: func(ctx context.Context, r *rig) ([]contender, error) {
			round := 0
			take := func(ctx context.Context) (sample, error) {
				flags, err := prepare(ctx, r, round)
				if round++; err != nil {
					return sample{}, err
				}
				return r.runWith(flags...)(ctx)
			}
			runsc, err := r.container(ctx, "runsc", "--network=none")
			return []contender{{name: "space run -- true", take: take}, runsc}, err
		},
	})
}

func (r *rig) runWith(flags ...string) func(context.Context) (sample, error) {
	return func(ctx context.Context) (sample, error) {
		return timeProcess(r.space(ctx, slices.Concat([]string{"run"}, flags, []string{"--", "true"})...))
	}
}

// buildOwn builds a new release of the template "own".
func (r *rig) buildOwn(ctx context.Context) error {
	files := buildContext{"Dockerfile": "FROM base\nRUN echo set up >notes\nCOPY app.py .\n", "app.py": "print('" + rand.Text() + "')\n"}
	if err := files.write(filepath.Join(r.dir, "own")); err != nil {
		return err
	}
	_, err := r.timeBuild(ctx, "own")
	return err
}

func (r *rig) series(ctx context.Context) (_ sample, err error) {
	runs := make([]sample, 20)
	for i := range runs {
		if runs[i], err = r.runTrue(ctx); err != nil {
			return sample{}, err
		}
	}
	return sample{took: time.Duration(timingsOf(runs, false).P90 * float64(time.Millisecond))}, nil
}
