// Package secrets is the screen of secrets and their use. The engine never gives out a value, so none can be shown.
package secrets

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"example.com/space/cli/tui/internal/ui"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

// auditInterval is how often the audit is read while the screen is shown: the engine has no stream of it.
const auditInterval = 3 * time.Second

type row struct {
	engine.Secret
	usage usage
}

// Screen implements ui.Screen.
type Screen struct {
	ui.Table[row]
	env   *ui.Env
	shown context.Context

	auditCache auditCache
	reading    bool
	next       *time.Timer
	failure    error
}

// New returns the screen.
func New(env *ui.Env) *Screen {
	s := &Screen{env: env}
	s.Key, s.Columns = func(r row) string { return r.Name + " " + string(r.Scope) }, s.columns()
	return s
}

// Show implements ui.Screen.
func (s *Screen) Show(ctx context.Context, _ ui.Target) {
	s.shown = ctx
	s.readAudit()
}

// Refresh implements ui.Screen.
func (s *Screen) Refresh() {
	var rows []row
	for _, secret := range s.env.State.Secrets {
		rows = append(rows, row{secret, s.auditCache.usageOf(secret)})
	}
	slices.SortFunc(rows, func(a, b row) int { return cmp.Or(strings.Compare(a.Name, b.Name), cmp.Compare(a.Scope, b.Scope)) })
	s.SetRows(rows)
	if s.failure == nil && slices.ContainsFunc(rows, func(r row) bool { return !r.usage.known }) {
		s.readAudit()
	}
}

func (s *Screen) readAudit() {
	if s.reading || s.shown.Err() != nil || len(s.env.State.Secrets) == 0 {
		return
	}
	if s.next != nil {
		s.next.Stop()
	}
	var names []string
	for key := range s.env.State.Secrets {
		names = append(names, key.Name)
	}
	slices.Sort(names)
	s.reading = true
	read := s.auditCache
	s.env.Try(func(ctx context.Context, c *client.Client) (err error) {
		read, err = read.refreshed(ctx, c, slices.Compact(names))
		return err
	}, func(err error) {
		s.auditCache, s.failure, s.reading = read, err, false
		s.next = time.AfterFunc(auditInterval, func() { s.env.Post(s.readAudit) })
		s.Refresh()
	})
}

// Bindings implements ui.Screen.
func (s *Screen) Bindings() []ui.Binding {
	own := []ui.Binding{ui.Bind("n", "new", "store a secret", func() { s.askValue(engine.Secret{}) })}
	if r, found := s.Selected(); found {
		own = append(own, ui.Bind("e", "edit", "replace its value", func() { s.askValue(r.Secret) }),
			ui.Bind("d", "delete", "delete it", func() { s.askDelete(r.Secret) }))
	}
	return s.Table.Bindings(own...)
}
