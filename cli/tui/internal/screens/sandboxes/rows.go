package sandboxes

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"example.com/space/cli/internal/describe"
	"example.com/space/cli/internal/flagvalue"
	"example.com/space/cli/tui/internal/state"
	"example.com/space/cli/tui/internal/ui"
	"example.com/space/engine"
)

type row struct {
	engine.Sandbox
	stats   engine.SandboxStats
	sampled bool
	branch  string // the lines that join a fork to its parent
}

// rowsOf is oldest first, so that a new sandbox moves no other.
func rowsOf(w *state.State) []*row {
	rows := make([]*row, 0, len(w.Sandboxes))
	for id, sandbox := range w.Sandboxes {
		r := &row{Sandbox: sandbox}
		if sandbox.State != engine.StateSuspended {
			r.stats, r.sampled = w.Stats(id)
		}
		rows = append(rows, r)
	}
	slices.SortFunc(rows, func(a, b *row) int { return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.ID, b.ID)) })
	return rows
}

// asTree puts forks under their parent, and keeps the order among siblings. A fork whose parent is not listed is a root.
func asTree(rows []*row) []*row {
	const deepest = 4 // Further levels are not indented, to leave room for the name.
	listed := make(map[engine.SandboxID]bool, len(rows))
	for _, r := range rows {
		listed[r.ID] = true
	}
	forks := map[engine.SandboxID][]*row{}
	for _, r := range rows {
		if listed[r.Parent] {
			forks[r.Parent] = append(forks[r.Parent], r)
		}
	}
	tree := make([]*row, 0, len(rows))
	var add func(r *row, branch, indent string, depth int)
	add = func(r *row, branch, indent string, depth int) {
		r.branch, tree = branch, append(tree, r)
		for i, fork := range forks[r.ID] {
			joint, below := "├ ", "│ "
			if i == len(forks[r.ID])-1 {
				joint, below = "└ ", "  "
			}
			if depth+1 >= deepest {
				below = ""
			}
			add(fork, indent+joint, indent+below, depth+1)
		}
	}
	for _, r := range rows {
		if !listed[r.Parent] {
			add(r, "", "", 0)
		}
	}
	return tree
}

func (r *row) template() string {
	if r.Template == nil {
		return "-"
	}
	return strings.TrimSuffix(*r.Template, ":"+engine.DefaultTag)
}

func (r *row) labels() string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(r.Metadata)) {
		pairs = append(pairs, key+"="+r.Metadata[key].String())
	}
	return strings.Join(pairs, " ")
}

func (r *row) searchText() string {
	state, _ := r.state()
	return strings.Join([]string{describe.Sandbox(r.Sandbox), string(r.ID), state, r.template(), r.labels(), string(r.Worker)}, " ")
}

// state has a sign of its own for each kind, so that it reads without colour.
func (r *row) state() (string, ui.Style) {
	if describe.HasReason(r.Sandbox, engine.ReasonWorkerAway) {
		return "? unknown", ui.Warn
	}
	if describe.HasReason(r.Sandbox, engine.ReasonUnresponsive) {
		return "! no answer", ui.Warn
	}
	switch r.State {
	case engine.StateRunning:
		return "● running", ui.Good
	case engine.StatePaused:
		return "◐ paused", ui.Warn
	case engine.StateSuspended, engine.StateStopped:
		return "○ " + string(r.State), ui.Faint
	case engine.StateFailed:
		return "✗ failed", ui.Bad
	}
	return "◌ " + string(r.State), ui.Accent
}

func (r *row) figure(text string) string {
	if !r.sampled {
		return "-"
	}
	return text
}

func (r *row) cpu() string    { return r.figure(fmt.Sprintf("%.0f%%", r.stats.CPUPercent)) }
func (r *row) memory() string { return r.figure(describe.Bytes(r.stats.MemoryBytes)) }

func (r *row) size() string {
	return fmt.Sprintf("%d × %s", r.Resources.VCPU, flagvalue.MiB(r.Resources.MemoryMiB))
}

func columns(env *ui.Env) []ui.Column[*row] {
	faint := func(*row) ui.Style { return ui.Faint }
	return []ui.Column[*row]{
		{
			Title: "NAME", Width: 16, Grow: 3, Max: 36, Text: func(r *row) string { return r.branch + describe.Sandbox(r.Sandbox) },
			Compare: func(a, b *row) int { return cmp.Compare(a.Label(), b.Label()) },
		},
		{
			Title: "STATE", Width: 12,
			Text:    func(r *row) string { text, _ := r.state(); return text },
			Style:   func(r *row) ui.Style { _, style := r.state(); return style },
			Compare: func(a, b *row) int { return cmp.Compare(a.State, b.State) },
		},
		{
			Title: "TEMPLATE", Width: 10, Grow: 2, Max: 22, Drop: 2, Text: (*row).template,
			Compare: func(a, b *row) int { return cmp.Compare(a.template(), b.template()) },
		},
		{
			Title: "CPU", Width: 5, Right: true, Text: (*row).cpu,
			Compare: func(a, b *row) int { return cmp.Compare(b.stats.CPUPercent, a.stats.CPUPercent) },
		},
		{
			Title: "MEMORY", Width: 8, Right: true, Drop: 1, Text: (*row).memory,
			Compare: func(a, b *row) int { return cmp.Compare(b.stats.MemoryBytes, a.stats.MemoryBytes) },
		},
		{Title: "COMMANDS", Right: true, Drop: 3, Text: func(r *row) string { return r.figure(strconv.Itoa(r.stats.Processes)) }},
		{Title: "SIZE", Width: 11, Right: true, Drop: 4, Text: (*row).size, Style: faint},
		{
			Title: "AGE", Width: 4, Right: true, Text: func(r *row) string { return ui.Age(env.Now().Sub(r.CreatedAt)) },
			Compare: func(a, b *row) int { return b.CreatedAt.Compare(a.CreatedAt) },
		},
		{Title: "LABELS", Width: 20, Grow: 1, Drop: 5, Text: (*row).labels, Style: faint},
	}
}

func tally(w *state.State) string {
	counts := map[engine.SandboxState]int{}
	for _, sandbox := range w.Sandboxes {
		counts[sandbox.State]++
	}
	text := ui.Count(len(w.Sandboxes), "sandbox", "sandboxes")
	for _, state := range []engine.SandboxState{engine.StateRunning, engine.StateFailed} {
		if counts[state] > 0 {
			text += fmt.Sprintf(" · %d %s", counts[state], state)
		}
	}
	return text
}
