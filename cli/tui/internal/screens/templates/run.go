package templates

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"example.com/space/cli/internal/buildview"
	"example.com/space/cli/internal/templatebuild"
	"example.com/space/cli/tui/internal/ui"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

// clockInterval is how often the time of a running step is redrawn.
const clockInterval = 500 * time.Millisecond

// run is a build whose events are being read.
type run struct {
	cancel context.CancelFunc
	// id and connection say what a watched build was opened for.
	id         engine.BuildID
	connection int
	failure    error

	mu       sync.Mutex
	progress buildview.Progress
}

// follow does work off the loop, and folds in the events that it reports.
func (r *run) follow(env *ui.Env, work func(*client.Client, func(engine.BuildEvent)) error, done func(error)) {
	env.Try(func(_ context.Context, c *client.Client) error {
		ended := make(chan struct{})
		defer close(ended)
		env.Go(func() {
			for clock := time.Tick(clockInterval); ; env.Repaint() {
				select {
				case <-clock:
				case <-ended:
					return
				}
			}
		})
		return work(c, func(event engine.BuildEvent) {
			r.mu.Lock()
			r.progress.Add(event)
			r.mu.Unlock()
			env.Repaint()
		})
	}, done)
}

// watchSelected follows a build that was started elsewhere, or replays one that failed.
func (s *Screen) watchSelected() {
	r, _ := s.Selected()
	if r.run != nil || !r.building() && !r.failed() {
		s.unwatch()
		return
	}
	if s.watched != nil && s.watched.id == r.build.ID && s.watched.connection == s.env.State.Connections {
		return
	}
	s.unwatch()
	ctx, cancel := context.WithCancel(s.shown)
	watched := &run{cancel: cancel, id: r.build.ID, connection: s.env.State.Connections}
	s.watched = watched
	watched.follow(s.env, func(c *client.Client, report func(engine.BuildEvent)) error {
		ended, err := c.WaitBuild(ctx, watched.id, report)
		if ended.State != "" {
			return nil
		}
		return err
	}, func(err error) { watched.failure = err })
}

func (s *Screen) unwatch() {
	if s.watched != nil {
		s.watched.cancel()
		s.watched = nil
	}
}

// start runs a build. refused gets the error if the engine would not even begin.
func (s *Screen) start(ref engine.TemplateRef, dir, file string, refused func(error)) {
	// Like a sandbox, a build outlasts the dashboard.
	ctx, cancel := context.WithCancel(context.WithoutCancel(s.env.Context))
	started := &run{cancel: cancel}
	s.runs[ref] = started
	before, _ := s.Selected()
	s.Table.Escape()
	s.Refresh()
	s.Select(row{ref: ref}.name())
	s.Refresh()
	var build engine.Build
	started.follow(s.env, func(c *client.Client, report func(engine.BuildEvent)) (err error) {
		build, err = buildFolder(ctx, c, ref, dir, file, report)
		return err
	}, func(err error) {
		cancel()
		delete(s.runs, ref)
		if selected, _ := s.Selected(); selected.ref == ref && selected.template == nil && err != nil && build.State != engine.BuildFailed {
			s.Select(before.name()) // Its row is about to go.
		}
		s.Refresh()
		switch {
		case err == nil:
			s.env.Notify("The template " + ref.String() + " is ready.")
		case errors.Is(err, context.Canceled):
			s.env.Notify("The build is canceled, and " + ref.String() + " is unchanged.")
		case build.ID == "" && s.shown.Err() == nil:
			refused(err)
		case build.State != engine.BuildFailed || !s.showsBuildOf(ref):
			s.env.Fail("build "+ref.String(), err)
		}
	})
}

func (s *Screen) showsBuildOf(ref engine.TemplateRef) bool {
	selected, _ := s.Selected()
	return s.shown.Err() == nil && selected.ref == ref
}

func buildFolder(
	ctx context.Context, c *client.Client, ref engine.TemplateRef, dir, file string, report func(engine.BuildEvent),
) (engine.Build, error) {
	found, err := templatebuild.Read(ctx, dir, file, nil)
	if _, missing := errors.AsType[templatebuild.NoDockerfileError](err); missing {
		return engine.Build{}, fmt.Errorf("%w: name another folder, or the Dockerfile in the last field", err)
	} else if err != nil {
		return engine.Build{}, err
	}
	options := client.BuildOptions{
		Request:    engine.CreateBuild{Template: ref.String(), Dockerfile: found.Dockerfile},
		ContextDir: found.ContextDir, IgnoreFile: found.Ignore, Progress: report,
		Credentials: templatebuild.Credentials(ctx),
	}
	if options.RegistryMirrors, err = templatebuild.RegistryMirrors(); err != nil {
		report(engine.BuildEvent{Type: engine.BuildNotice, Text: "Going on without registry mirrors: " + err.Error()})
	}
	return templatebuild.RetryAfterStockBuild(func() (engine.Build, error) { return c.Build(ctx, options) }, func(id engine.BuildID) error {
		report(engine.BuildEvent{Type: engine.BuildNotice, Text: "Waiting for the first build of the stock template that it starts from."})
		_, err := c.WaitBuild(ctx, id, nil)
		return err
	})
}
