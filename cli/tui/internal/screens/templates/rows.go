package templates

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"example.com/space/cli/internal/describe"
	"example.com/space/cli/tui/internal/ui"
	"example.com/space/engine"
)

// row is a tag: one that exists, is being built, has just failed to be, or is stock.
type row struct {
	ref      engine.TemplateRef
	template *engine.Template
	build    *engine.Build // the one under way, or else the last
	run      *run          // the one under way that was started here
	pool     engine.Pool
	users    []string
	stock    bool // and not built yet
}

func (r row) name() string { return r.ref.Name + ":" + r.ref.Tag }

func (r row) building() bool { return r.run != nil || r.build != nil && !r.build.State.Done() }

// failed reports whether the last build failed, and the tag has not been set since.
func (r row) failed() bool {
	return r.build != nil && r.build.State == engine.BuildFailed && (r.template == nil || r.build.CreatedAt.After(r.template.CreatedAt))
}

func (s *Screen) collect() []row {
	current, rows := s.env.State, map[engine.TemplateRef]row{}
	change := func(text string, edit func(*row)) {
		if ref, err := engine.ParseTemplateRef(text); err == nil && ref.Tag != "" {
			r := rows[ref]
			r.ref = ref
			edit(&r)
			rows[ref] = r
		}
	}
	users := map[engine.Digest][]string{}
	for _, sandbox := range current.Sandboxes {
		if digest := sandbox.TemplateDigest; digest != nil {
			users[*digest] = append(users[*digest], sandbox.Label())
		}
	}
	for ref, template := range current.Templates {
		slices.Sort(users[template.Digest])
		rows[ref] = row{ref: ref, template: &template, users: users[template.Digest]}
	}
	for _, name := range describe.UnbuiltStock(slices.Collect(maps.Values(current.Templates))) {
		change(name, func(r *row) { r.stock = true })
	}
	for _, pool := range current.Status.Pools {
		change(pool.Template, func(r *row) { r.pool = pool })
	}
	for _, build := range current.Builds {
		change(build.Template, func(r *row) {
			if r.build == nil || outranks(build, *r.build) {
				r.build = &build
			}
		})
	}
	for ref, run := range s.runs {
		change(ref.String(), func(r *row) { r.run = run })
	}
	return slices.SortedFunc(slices.Values(slices.DeleteFunc(slices.Collect(maps.Values(rows)), s.obsolete)), func(a, b row) int {
		return cmp.Or(strings.Compare(a.ref.Name, b.ref.Name), strings.Compare(a.ref.Tag, b.ref.Tag))
	})
}

func outranks(a, b engine.Build) bool {
	if a.State.Done() != b.State.Done() {
		return b.State.Done()
	}
	return a.ID > b.ID // Ids sort by age.
}

// obsolete reports whether a row has nothing left but old builds.
func (s *Screen) obsolete(r row) bool {
	justFailed := r.failed() && r.build.EndedAt != nil && r.build.EndedAt.After(s.opened)
	return r.template == nil && !r.stock && !r.building() && !justFailed
}

func (r row) status() (string, ui.Style) {
	switch {
	case r.building():
		return "building", ui.Warn
	case r.failed() && r.template == nil:
		return "failed", ui.Bad
	case r.failed(): // The release from before still works.
		return "outdated", ui.Bad
	case r.template == nil:
		return "not built", ui.Faint
	case r.pool.Error != "":
		return "pool stuck", ui.Bad
	}
	return "ready", ui.Good
}

func (s *Screen) columns() []ui.Column[row] {
	built := func(text func(row) string) func(row) string {
		return func(r row) string {
			if r.template == nil {
				return "-"
			}
			return text(r)
		}
	}
	return []ui.Column[row]{
		{Title: "TEMPLATE", Width: 18, Grow: 1, Max: 60, Text: row.name},
		{
			Title: "STATE", Width: 10,
			Text:  func(r row) string { text, _ := r.status(); return text },
			Style: func(r row) ui.Style { _, style := r.status(); return style },
		},
		{Title: "DIGEST", Width: 19, Drop: 1, Text: built(func(r row) string { return describe.Digest(r.template.Digest) })},
		{Title: "SIZE", Width: 8, Right: true, Text: built(func(r row) string { return describe.Bytes(r.template.Manifest.StoredSize()) })},
		{Title: "AGE", Width: 3, Right: true, Text: built(func(r row) string { return ui.Age(s.env.Now().Sub(r.template.CreatedAt)) })},
		{Title: "POOL", Width: 5, Right: true, Text: func(r row) string {
			if r.pool.Size == 0 {
				return "-"
			}
			return fmt.Sprintf("%d/%d", r.pool.Ready, r.pool.Size)
		}},
		{Title: "IN USE", Right: true, Text: built(func(r row) string { return strconv.Itoa(len(r.users)) })},
		{Title: "SANDBOXES", Width: 24, Grow: 2, Drop: 2,
			Text: func(r row) string { return strings.Join(r.users[:min(len(r.users), 40)], ", ") }},
	}
}
