package bench

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"example.com/space/engine"
)

func init() {
	register("build-copy", comparison{
		title:  "A rebuild after a change to the last COPY",
		target: 1, maxRounds: 20, pool: engine.DefaultPoolSize,
		contenders: func(ctx context.Context, r *rig) ([]contender, error) {
			return r.builders(ctx, "copy", func(change string) buildContext {
				return buildContext{
					"Dockerfile": "FROM base\nRUN echo installed >dependencies\nCOPY app.py .\n",
					"app.py":     "print('" + change + "')\n",
				}
			})
		},
	})
	register("build-run", comparison{
		title:  "A first build of ten trivial RUN steps",
		target: 0.5, maxRounds: 10, pool: engine.DefaultPoolSize,
		contenders: func(ctx context.Context, r *rig) ([]contender, error) {
			return r.builders(ctx, "run", func(change string) buildContext {
				dockerfile := "FROM base\n"
				for step := range 10 {
					dockerfile += fmt.Sprintf("RUN echo %s >step%d\n", change, step)
				}
				return buildContext{"Dockerfile": dockerfile}
			})
		},
	})
}

// buildContext is the content of a project's files, by name.
type buildContext map[string]string

func (p buildContext) write(dir string) error {
	err := os.MkdirAll(dir, 0o755)
	for name, content := range p {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	return err
}

// builders returns space and buildah, which build a project from the same base image, with no network. Each sample has
// a change that neither has seen.
func (r *rig) builders(ctx context.Context, name string, changed func(change string) buildContext) ([]contender, error) {
	version, err := exec.CommandContext(ctx, "buildah", "--version").Output()
	if err != nil {
		return nil, fmt.Errorf("%w: install it, as with `apt-get install buildah`", err)
	}
	if err := r.giveBuildahTheBase(ctx); err != nil {
		return nil, err
	}
	dir := filepath.Join(r.dir, name)
	timed := func(build func(context.Context) *exec.Cmd) func(context.Context) (sample, error) {
		return func(ctx context.Context) (sample, error) {
			if err := changed(rand.Text()).write(dir); err != nil {
				return sample{}, err
			}
			return timeProcess(build(ctx))
		}
	}
	number, _, _ := strings.Cut(strings.TrimPrefix(string(version), "buildah version "), " ")
	return []contender{
		{name: "space template build", take: timed(func(ctx context.Context) *exec.Cmd {
			return r.space(ctx, "template", "build", "--net", "none", "-t", name, dir)
		})},
		{name: "buildah bud --layers (" + number + ")", take: timed(func(context.Context) *exec.Cmd {
			return r.buildah("bud", "--layers", "--pull-never", "--network", "none", "-t", name, dir)
		})},
	}, nil
}

// buildah returns a command with a store of its own. It is never canceled, since it would leave its mounts behind.
func (r *rig) buildah(args ...string) *exec.Cmd {
	store := filepath.Join(r.dir, "buildah")
	options := []string{"--root", store, "--runroot", store + "-run", "--storage-driver", "overlay"}
	return exec.Command("buildah", slices.Concat(options, args)...)
}

func (r *rig) giveBuildahTheBase(ctx context.Context) error {
	if r.buildah("inspect", "--type", "image", template).Run() == nil {
		return nil
	}
	archive := filepath.Join(r.dir, "base.tar")
	defer os.Remove(archive)
	if _, err := timeProcess(r.space(ctx, "template", "export", template, "-o", archive)); err != nil {
		return err
	}
	id, err := r.buildah("pull", "--quiet", "oci-archive:"+archive).Output()
	if err != nil {
		return fmt.Errorf("load the base image into buildah: %w", err)
	}
	_, err = timeProcess(r.buildah("tag", strings.TrimSpace(string(id)), template))
	return err
}
