package bench

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"example.com/space/engine"
)

const watchedFiles = 50_000

func init() {
	register("project", comparison{
		title:  "A project's second sandbox, with 1,000 files and a set-up that installed 2,000",
		target: 1.5, maxRounds: 10, pool: engine.DefaultPoolSize, contenders: secondSandbox,
	})
	register("project-save", comparison{
		title:  "A save in a watched project of 50,000 files, until a process in the guest has read it",
		target: 3, partOf: "project", contenders: watchedSave,
	})
	bounds["project-watch"] = (*rig).idleWatch
}

func secondSandbox(ctx context.Context, r *rig) ([]contender, error) {
	const file = "setup: mkdir deps && cd deps && seq 2000 | xargs touch\n"
	p := project{rig: r, dir: filepath.Join(r.dir, "installed"), files: 1000}
	err := errors.Join(p.write(), os.WriteFile(filepath.Join(p.dir, "space.yaml"), []byte(file), 0o644),
		os.WriteFile(filepath.Join(p.dir, ".gitignore"), []byte("deps\n"), 0o644))
	if err != nil {
		return nil, err
	}
	dev := p.tidily(func(ctx context.Context, p project) (sample, error) {
		cmd := p.space(ctx, "dev", "-d", "--name", projectSandbox)
		cmd.Dir = p.dir
		taken, err := timeProcess(cmd)
		return taken, errors.Join(err, p.run(ctx, p.sandbox(ctx), "test", "-e", "deps/2000"))
	})
	plain := p.tidily(func(ctx context.Context, p project) (sample, error) { return timeProcess(p.create(ctx)) })
	_, err = dev(ctx)
	return []contender{{name: "dev", take: dev}, {name: "create --workspace", take: plain}}, err
}

// watch makes a sandbox for a large project, and returns once `sync --watch` is at rest.
func (r *rig) watch(ctx context.Context) (p project, watcher *exec.Cmd, err error) {
	p = project{rig: r, dir: filepath.Join(r.dir, "watched"), files: watchedFiles}
	if err := p.write(); err != nil {
		return p, nil, err
	}
	if _, err := timeProcess(p.create(ctx)); err != nil {
		return p, nil, err
	}
	r.kept = append(r.kept, p.sandbox(ctx))
	watcher = p.space(ctx, "sync", "--watch", projectSandbox)
	notices, err := watcher.StderrPipe()
	if err = errors.Join(err, watcher.Start()); err != nil {
		return p, nil, err
	}
	if line, _ := bufio.NewReader(notices).ReadString('\n'); !strings.HasPrefix(line, "Watching") {
		return p, nil, errors.Join(fmt.Errorf("the watch began with %q", line), watcher.Process.Kill())
	}
	r.atEnd(func() error { _ = watcher.Process.Kill(); return nil })
	go func() { _, _ = io.Copy(io.Discard, notices); _ = watcher.Wait() }()
	return p, watcher, sleep(ctx, 5*time.Second)
}

// printSaves prints a file each time that inotify reports it replaced or written.
const printSaves = `import ctypes, os, sys
libc = ctypes.CDLL(None)
events = libc.inotify_init()
libc.inotify_add_watch(events, os.path.dirname(sys.argv[1]).encode(), 0x88)
print("ready", flush=True)
while os.read(events, 65536):
    print(open(sys.argv[1]).readline().strip(), flush=True)`

func watchedSave(ctx context.Context, r *rig) ([]contender, error) {
	p, _, err := r.watch(ctx)
	if err != nil {
		return nil, err
	}
	id, name := p.sandbox(ctx), projectPath(watchedFiles/2)
	session, err := r.api.Exec(ctx, id, engine.CreateCommand{Command: []string{"python", "-c", printSaves, name}})
	if err != nil {
		return nil, err
	}
	await := func(text string) error {
		for printed := ""; !strings.Contains(printed, text); {
			event, err := session.Next()
			if printed += string(event.Data); err != nil {
				return fmt.Errorf("the guest printed %q: %w", printed, err)
			}
		}
		return nil
	}
	save := func(context.Context) (sample, error) {
		start := time.Now()
		line := start.Format(time.RFC3339Nano)
		if err := os.WriteFile(filepath.Join(p.dir, name), []byte(line+"\n"+projectText(1)), 0o644); err != nil {
			return sample{}, err
		}
		err := await(line)
		return sample{took: time.Since(start)}, err
	}
	command := func(ctx context.Context) (sample, error) {
		return timeProcess(p.space(ctx, "exec", string(id), "--", "true"))
	}
	return []contender{{name: "save", take: save}, {name: "exec", take: command}}, await("ready")
}

func (r *rig) idleWatch(ctx context.Context) ([]Reading, error) {
	const idle = 20 * time.Second
	_, watcher, err := r.watch(ctx)
	if err != nil {
		return nil, err
	}
	share, err := coreShare(ctx, watcher.Process.Pid, idle)
	title := fmt.Sprintf("project-watch: The CPU of sync --watch over %s, on an idle project of 50,000 files", idle)
	return []Reading{{Title: title, Value: 100 * share, Most: 1, Unit: "% of a core"}}, err
}
