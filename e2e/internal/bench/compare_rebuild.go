package bench

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
)

const benchDockerfile = `FROM base AS compiled
COPY --chown=user app.py .
RUN python3 -m compileall -b app.py

FROM base
COPY --from=compiled /home/user/app.pyc .
RUN python3 app.pyc >greeting
`

func init() {
	register("rebuild", comparison{
		title:  "space template build of two stages, with no download",
		target: 0.05, maxRounds: 5,
		contenders: func(ctx context.Context, r *rig) ([]contender, error) {
			first := func(ctx context.Context) (sample, error) { return r.firstBuild(ctx, "first") }
			_, err := r.firstBuild(ctx, "unchanged")
			return []contender{{name: "unchanged, which must boot no VM", take: r.rebuild}, {name: "first build", take: first}}, err
		},
	})
}

// firstBuild builds a project that the cache has never seen.
func (r *rig) firstBuild(ctx context.Context, name string) (sample, error) {
	files := buildContext{"Dockerfile": benchDockerfile, "app.py": "print('" + rand.Text() + "')\n"}
	if err := files.write(filepath.Join(r.dir, name)); err != nil {
		return sample{}, err
	}
	return r.timeBuild(ctx, name)
}

func (r *rig) timeBuild(ctx context.Context, name string) (sample, error) {
	return timeProcess(r.space(ctx, "template", "build", filepath.Join(r.dir, name), "-t", name))
}

func (r *rig) rebuild(ctx context.Context) (sample, error) {
	machines := filepath.Join(r.poolDir(), "machines") // every VM has a folder there
	before, beforeErr := os.Stat(machines)
	taken, err := r.timeBuild(ctx, "unchanged")
	after, afterErr := os.Stat(machines)
	if err = errors.Join(beforeErr, err, afterErr); err == nil && !after.ModTime().Equal(before.ModTime()) {
		err = errors.New("it booted a VM")
	}
	return taken, err
}
