package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"example.com/space/engine"
)

const projectFiles = 10_000

func init() {
	register("workspace", comparison{
		title:  "A project of 10,000 files going in",
		target: 2, maxRounds: 5,
		contenders: againstTar("create --workspace", func(ctx context.Context, p project) (sample, error) {
			return timeProcess(p.create(ctx))
		}),
	})
	register("workspace-diff", comparison{
		title:  "The first diff of that project, after a one-line edit in the sandbox",
		target: 0.2, maxRounds: 5, partOf: "workspace",
		contenders: againstTar("diff", func(ctx context.Context, p project) (sample, error) {
			if _, err := timeProcess(p.create(ctx)); err != nil {
				return sample{}, err
			}
			if _, err := timeProcess(p.space(ctx, "exec", projectSandbox, "--", "sh", "-c", "echo edited >>"+projectPath(0))); err != nil {
				return sample{}, err
			}
			start := time.Now()
			patch, err := p.space(ctx, "diff", projectSandbox).Output()
			if err == nil && !strings.HasSuffix(string(patch), "\n+edited\n") {
				err = fmt.Errorf("the diff is %q", patch)
			}
			return sample{took: time.Since(start)}, err
		}),
	})
	register("workspace-sync", comparison{
		title:  "A sync of that project, after a one-line edit on the host",
		target: 0.2, maxRounds: 5, partOf: "workspace",
		contenders: againstTar("sync", func(ctx context.Context, p project) (sample, error) {
			if _, err := timeProcess(p.create(ctx)); err != nil {
				return sample{}, err
			}
			line := time.Now().Format(time.RFC3339Nano)
			if err := os.WriteFile(filepath.Join(p.dir, projectPath(1)), []byte(projectText(1)+line+"\n"), 0o644); err != nil {
				return sample{}, err
			}
			taken, err := timeProcess(p.space(ctx, "sync", projectSandbox))
			return taken, errors.Join(err, p.run(ctx, p.sandbox(ctx), "grep", "-qF", line, projectPath(1)))
		}),
	})
}

// project is a folder on the host, and the one sandbox that each sample makes for it.
type project struct {
	*rig
	dir   string
	files int
}

const projectSandbox = "project"

func projectPath(i int) string { return fmt.Sprintf("area%d/package%d/file%d.go", i/1000, i/25, i) }

func projectText(i int) string {
	return strings.Repeat(fmt.Sprintf("// This is a line of file %d.\n", i), 10+i%50)
}

func (p project) create(ctx context.Context) *exec.Cmd {
	return p.space(ctx, "create", "--name", projectSandbox, "--workspace", p.dir)
}

// sandbox returns an empty id if there is no sandbox. The command that uses the id then reports the error.
func (p project) sandbox(ctx context.Context) engine.SandboxID {
	found, _ := p.api.FindSandbox(context.WithoutCancel(ctx), projectSandbox)
	return found.ID
}

func (p project) write() error {
	if _, err := os.Stat(p.dir); err == nil {
		return nil
	}
	for i := range p.files {
		path := filepath.Join(p.dir, projectPath(i))
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(projectText(i)), 0o644)); err != nil {
			return err
		}
	}
	return nil
}

// streamTar's time excludes creating the sandbox, while the workspace's time includes it.
func streamTar(ctx context.Context, p project) (sample, error) {
	if _, err := timeProcess(p.space(ctx, "create", "--name", projectSandbox)); err != nil {
		return sample{}, err
	}
	unpack := p.space(ctx)
	pipeline := exec.CommandContext(ctx, "sh", "-c", `tar -C "$1" -c project | "$2" exec "$3" -i -- tar x`, "sh", filepath.Dir(p.dir), unpack.Path, projectSandbox)
	pipeline.Env = unpack.Env
	return timeProcess(pipeline)
}

// tidily deletes the sandbox after each sample.
func (p project) tidily(take func(context.Context, project) (sample, error)) func(context.Context) (sample, error) {
	return func(ctx context.Context) (sample, error) {
		taken, err := take(ctx, p)
		_, removal := timeProcess(p.space(ctx, "rm", "--force", projectSandbox))
		return taken, errors.Join(err, removal)
	}
}

func againstTar(name string, take func(context.Context, project) (sample, error)) func(context.Context, *rig) ([]contender, error) {
	return func(_ context.Context, r *rig) ([]contender, error) {
		p := project{rig: r, dir: filepath.Join(r.dir, "project"), files: projectFiles}
		return []contender{{name: name, take: p.tidily(take)}, {name: "tar through exec", take: p.tidily(streamTar)}}, p.write()
	}
}
