package templates

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"example.com/space/cli/internal/templatebuild"
	"example.com/space/cli/tui/internal/ui"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

func (s *Screen) askBuild() {
	folder := &ui.Field{Label: "Folder", Placeholder: "the current one", Help: "The build context, with the Dockerfile."}
	name := &ui.Field{Label: "Name", Placeholder: "NAME[:TAG]", Help: "A tag that exists moves once the build has succeeded."}
	file := &ui.Field{Label: "Dockerfile", Placeholder: "Dockerfile or Containerfile", Help: "Another file, relative to the folder."}
	form := &ui.Form{Title: "Build a template", Verb: "build", Fields: []*ui.Field{folder, name, file}}
	form.Submit = func() error {
		if name.Value == "" {
			return errors.New("the template has no name: press tab, and type one")
		}
		ref, err := engine.ParseTemplateRef(name.Value)
		switch {
		case err != nil:
			return err
		case ref.Tag == "":
			return errors.New("a build makes its own digest: write NAME or NAME:TAG")
		case s.runs[ref] != nil:
			return fmt.Errorf("%s is being built: wait for that, or cancel it", ref)
		}
		dir, dockerfile := ui.PathFrom(".", cmp.Or(folder.Value, ".")), ""
		if file.Value != "" {
			dockerfile = ui.PathFrom(dir, file.Value)
		}
		s.start(ref, dir, dockerfile, func(err error) { form.Reopen(s.env, err) })
		return nil
	}
	s.env.Open(form)
}

func (s *Screen) askCancel(r row) {
	s.env.Open(&ui.Confirm{
		Title: "Cancel the build?", Text: r.name() + " stays as it is. The steps that have finished are cached.", Verb: "stop the build",
		Yes: func() {
			if r.run != nil {
				r.run.cancel()
				return
			}
			s.env.Do("cancel the build of "+r.name(),
				func(ctx context.Context, c *client.Client) error { return c.CancelBuild(ctx, r.build.ID) },
				func() { s.env.Notify("The build of " + r.name() + " is being canceled.") })
		},
	})
}

func (s *Screen) askDelete(r row) {
	text := "The tag " + r.name() + " will be deleted"
	if r.pool.Size > 0 {
		text += ", with its warm pool"
	}
	if len(r.users) > 0 {
		text += ". " + ui.Count(len(r.users), "sandbox uses it, and is not affected", "sandboxes use it, and are not affected")
	}
	s.env.Open(&ui.Confirm{
		Title: "Delete the template?", Text: text + ". `space prune` frees its disk space once nothing needs it.", Verb: "delete",
		Yes: func() {
			s.env.Do("delete "+r.name(), func(ctx context.Context, c *client.Client) error { return c.RemoveTemplate(ctx, r.name()) },
				func() { s.env.Notify("Deleted " + r.name() + ".") })
		},
	})
}

func (s *Screen) askPool(r row) {
	field := &ui.Field{Label: "Size", Placeholder: fmt.Sprint("now ", r.pool.Size),
		Help: "The number of warm VMs on each worker. 0 removes the pool."}
	s.env.Open(&ui.Form{Title: "Warm pool of " + r.name(), Verb: "set", Fields: []*ui.Field{field}, Submit: func() error {
		size, err := strconv.Atoi(field.Value)
		if err != nil || size < 0 || size > engine.MaxPoolSize {
			return fmt.Errorf("the size is a number of VMs from 0 to %d", engine.MaxPoolSize)
		}
		s.setPool(engine.SetPool{Template: r.ref.String(), Size: size})
		return nil
	}})
}

func (s *Screen) setPool(set engine.SetPool) {
	s.env.Do("set the pool of "+set.Template, func(ctx context.Context, c *client.Client) error {
		_, err := templatebuild.RetryAfterStockBuild(func() (engine.Pool, error) { return c.SetPool(ctx, set) },
			func(id engine.BuildID) error {
				s.env.Post(func() {
					s.env.Notify("Building " + set.Template + " first. Keep the dashboard open, and the pool is set afterwards.")
				})
				_, err := c.WaitBuild(ctx, id, nil)
				return err
			})
		return err
	}, func() {
		if set.Size == 0 {
			s.env.Notify(set.Template + " has no minimum pool now.")
		} else {
			s.env.Notify(fmt.Sprintf("The pool of %s is set to %d.", set.Template, set.Size))
		}
	})
}
