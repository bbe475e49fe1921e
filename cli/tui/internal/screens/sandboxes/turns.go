package sandboxes

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/space/cli/internal/describe"
	"example.com/space/cli/internal/timeline"
	"example.com/space/cli/tui/internal/ui"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

// turnsInterval is how often checkpoints are read while the screen is shown: the engine has no stream of them.
const turnsInterval = 2 * time.Second

// Turns is the screen of the selected sandbox's timeline, with those of the forks that it is related to.
type Turns struct {
	actor
	ui.Table[turnRow]
	histories map[engine.SandboxID]timeline.Timeline
}

// turnRow is a sandbox, or one of its checkpoints.
type turnRow struct {
	*row
	turn *timeline.Row
}

// NewTurns returns the screen.
func NewTurns(env *ui.Env) *Turns {
	s := &Turns{actor: actor{env}}
	column := func(c ui.Column[turnRow], ofSandbox func(*row) string, ofTurn func(timeline.Row) string) ui.Column[turnRow] {
		c.Text = func(r turnRow) string {
			if r.turn != nil {
				return ofTurn(*r.turn)
			}
			return ofSandbox(r.row)
		}
		c.Style = turnRow.style
		return c
	}
	none := func(*row) string { return "" }
	s.Markable, s.Key = true, turnRow.key
	s.Columns = []ui.Column[turnRow]{
		column(ui.Column[turnRow]{Title: "TURN", Width: 14, Grow: 1, Max: 24},
			func(r *row) string { return r.branch + describe.Sandbox(r.Sandbox) }, func(t timeline.Row) string { return "    " + t.Number() }),
		column(ui.Column[turnRow]{Title: "PROMPT", Width: 24, Grow: 6}, func(r *row) string { state, _ := r.state(); return state }, timeline.Row.What),
		column(ui.Column[turnRow]{Title: "FILES", Width: 14, Grow: 2, Max: 40}, none, timeline.Row.Files),
		column(ui.Column[turnRow]{Title: "HOSTS", Width: 18, Grow: 2, Max: 44, Drop: 1}, none, func(t timeline.Row) string { return strings.Join(t.Checkpoint.Hosts, ", ") }),
		column(ui.Column[turnRow]{Title: "AGE", Width: 4, Right: true}, none, func(t timeline.Row) string { return ui.Age(env.Now().Sub(t.CreatedAt)) }),
	}
	return s
}

func (r turnRow) key() string {
	if r.turn != nil {
		return string(r.turn.ID)
	}
	return string(r.ID)
}

func (r turnRow) style() (plain ui.Style) {
	switch {
	case r.turn == nil:
		return ui.Accent
	case r.turn.Undone:
		return ui.Faint
	case r.turn.Current:
		return ui.Good
	}
	return plain
}

// family is the tree of forks that the selected sandbox is in.
func (s *Turns) family() []*row {
	root := func(id engine.SandboxID) engine.SandboxID {
		for parent, found := s.env.State.Sandboxes[s.env.State.Sandboxes[id].Parent]; found; parent, found = s.env.State.Sandboxes[parent.Parent] {
			id = parent.ID
		}
		return id
	}
	return asTree(slices.DeleteFunc(rowsOf(s.env.State), func(r *row) bool { return root(r.ID) != root(s.env.SelectedID) }))
}

// Show implements ui.Screen.
func (s *Turns) Show(shown context.Context, _ ui.Target) {
	family, histories := s.family(), map[engine.SandboxID]timeline.Timeline{}
	s.env.Try(func(_ context.Context, c *client.Client) (err error) {
		for i := 0; err == nil && i < len(family); i++ {
			histories[family[i].ID], err = timeline.Load(shown, c, family[i].ID)
		}
		return err
	}, func(err error) {
		if err == nil { // the header says when the engine is away
			s.histories = histories
			s.Refresh()
		}
		time.AfterFunc(turnsInterval, func() { s.env.PostWhile(shown, func() { s.Show(shown, ui.Target{}) }) })
	})
}

// Refresh implements ui.Screen.
func (s *Turns) Refresh() {
	var rows []turnRow
	for _, sandbox := range s.family() {
		rows = append(rows, turnRow{row: sandbox})
		for _, turn := range s.histories[sandbox.ID].Rows() {
			rows = append(rows, turnRow{sandbox, &turn})
		}
	}
	s.SetRows(rows)
}

// Bindings implements ui.Screen.
func (s *Turns) Bindings() []ui.Binding {
	r, found := s.Selected()
	if !found {
		return s.Table.Bindings()
	}
	name, apply := describe.Sandbox(r.Sandbox), ui.Bind("a", "apply", "apply the sandbox's changes here", func() { s.apply(r.Sandbox) })
	compare := ui.Bind("c", "compare", "compare two marked sandboxes", s.compare)
	if r.turn == nil {
		return s.Table.Bindings(ui.Bind("v enter", "diff", "show its changes", func() { s.diff(r.Sandbox) }), apply, compare)
	}
	turn := fmt.Sprint(r.turn.Checkpoint.Turn)
	return s.Table.Bindings(
		ui.Bind("v enter", "diff", "show the turn's changes", func() { s.showPatch("Changes in turn "+turn, nil, string(r.ID), "--turn", turn) }),
		ui.Bind("r", "rewind", "rewind to the end of the turn", func() {
			s.env.Open(&ui.Confirm{
				Title: "Rewind " + name + " to turn " + turn + "?", Verb: "rewind", Text: "The present state gets a checkpoint, so this can be undone.",
				Yes: func() {
					s.env.Command("rewind "+name, func(_, said string) { s.env.Notify(said) }, "rewind", string(r.ID), turn)
				},
			})
		}),
		ui.Bind("f", "fork", "fork from the turn", func() { s.fork(r.Sandbox, r.turn.ID) }), apply, compare)
}

func (s *Turns) compare() {
	marked := slices.CompactFunc(s.Targets(), func(a, b turnRow) bool { return a.ID == b.ID })
	if len(marked) != 2 {
		s.env.Notify("Mark two sandboxes with space, and then press c.")
		return
	}
	from, to := marked[0].Sandbox, marked[1].Sandbox
	s.showPatch("Differences from "+describe.Sandbox(from)+" to "+describe.Sandbox(to), &to, string(from.ID), string(to.ID))
}

// View implements ui.Screen.
func (s *Turns) View(width, height int) []string {
	if _, selected := s.env.Selected(); !selected {
		return ui.MessageBox("Turns", "No sandbox is selected", "`space claude` in a project's folder starts an agent, with a checkpoint for each turn.", width, height)
	}
	return s.Box("Turns and forks", width, height)
}
