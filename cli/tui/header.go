package tui

import (
	"fmt"
	"strconv"
	"strings"

	"example.com/space/cli/tui/internal/state"
	"example.com/space/cli/tui/internal/ui"
	"example.com/space/engine"
)

// header is three lines: the engine, its capacity, and the tabs.
func (m *model) header() []string {
	w, title := m.env.State, " "+ui.Bold.Render("space")+"  "
	if w.Connections == 0 {
		return []string{ui.Spread(title, health(w)+" ", m.width)}
	}
	second := capacityLine(w.Status, m.width)
	if w.Lost != nil {
		second = m.outage()
	}
	right := health(w) + " "
	return []string{
		ui.Spread(title+runtime(w.Status, m.width-ui.Width(title+right)-2), right, m.width),
		ui.Fit(" "+second, m.width),
		ui.Fit(m.tabLine(), m.width),
	}
}

func runtime(status engine.Status, width int) string {
	text := ui.Safe(fmt.Sprintf("%s · %s", status.Mode, strings.TrimSpace(string(status.VMM)+" "+status.VMMVersion)))
	if status.VMM == "" {
		return ui.Safe(string(status.Mode))
	} else if !status.Emulated {
		return text + " · KVM"
	}
	warning := "emulated"
	for _, longer := range []string{"emulated: not a security boundary", engine.EmulationWarning} {
		if ui.Width(text+" · "+longer) <= width {
			warning = longer
		}
	}
	return text + " · " + ui.Warn.Render(warning)
}

func health(w *state.State) string {
	away := 0
	for _, node := range w.Status.Nodes {
		if !node.Ready {
			away++
		}
	}
	switch {
	case w.Lost != nil && w.Connections == 0:
		return ui.Bad.Render("○ no engine")
	case w.Lost != nil:
		return ui.Bad.Render("○ reconnecting")
	case w.Connections == 0:
		return ui.Faint.Render("○ connecting")
	case len(w.Status.Nodes) == 0:
		return ui.Warn.Render("◐ no workers")
	case away > 0:
		return ui.Warn.Render("◐ " + ui.Count(away, "worker", "workers") + " away")
	}
	return ui.Good.Render("● healthy")
}

func (m *model) outage() string {
	text := "The engine is away; this is what it last showed."
	if m.canBringUp() {
		text += " Press u to bring it up."
	}
	const causeWidth = 24
	if m.width-len(text) < causeWidth {
		return ui.Bad.Render(text)
	}
	return ui.Bad.Render(text) + "  " + ui.Faint.Render(ui.Safe(m.env.State.Lost.Error()))
}

func capacityLine(status engine.Status, width int) string {
	var total engine.Capacity
	for _, node := range status.Nodes {
		if node.Ready {
			total.CPUs += node.Capacity.CPUs
			total.MemoryMiB += node.Capacity.MemoryMiB
			total.FreeMemoryMiB += node.Capacity.FreeMemoryMiB
			total.FreeDiskMiB += node.Capacity.FreeDiskMiB
		}
	}
	used, wide := max(total.MemoryMiB-total.FreeMemoryMiB, 0), width >= 120
	memory := gibibytes(used) + "/" + gibibytes(total.MemoryMiB) + " GiB"
	if wide {
		memory = meter(used, total.MemoryMiB, 16) + " " + memory
	}
	figure := func(label, value string) string { return ui.Faint.Render(label) + " " + value + "   " }
	line := figure("cpus", strconv.Itoa(total.CPUs)) + figure("memory", memory) + figure("disk", gibibytes(total.FreeDiskMiB)+" GiB free")
	if len(status.Nodes) > 1 && wide {
		line = figure("workers", strconv.Itoa(len(status.Nodes))) + line
	}
	return line + ui.Faint.Render("warm") + " " + pools(status, width-ui.Width(line)-6)
}

func gibibytes(mib int) string {
	if mib >= 100<<10 {
		return strconv.Itoa(mib >> 10)
	}
	return strconv.FormatFloat(float64(mib)/1024, 'f', 1, 64)
}

func meter(used, total, width int) string {
	filled, style := min(used*width/max(total, 1), width), ui.Accent
	if used*10 > total*9 {
		style = ui.Warn
	}
	return style.Render(strings.Repeat("━", filled)) + ui.Faint.Render(strings.Repeat("─", width-filled))
}

// pools names each pool if they all fit, and otherwise sums them.
func pools(status engine.Status, width int) string {
	var each []string
	ready, wanted, failing := 0, 0, false
	figure := func(ready, wanted int, failing bool) string {
		if failing {
			return ui.Bad.Render(fmt.Sprintf("%d/%d failing", ready, wanted))
		}
		return fmt.Sprintf("%d/%d", ready, wanted)
	}
	for _, pool := range status.Pools {
		size := pool.Size * max(len(status.Nodes), 1)
		ready, wanted, failing = ready+pool.Ready, wanted+size, failing || pool.Error != ""
		each = append(each, ui.Safe(pool.Template)+" "+figure(pool.Ready, size, pool.Error != ""))
	}
	if line := strings.Join(each, ", "); line == "" {
		return "none"
	} else if ui.Width(line) <= width {
		return line
	}
	return figure(ready, wanted, failing)
}

func (m *model) tabLine() (line string) {
	const namesWidth = 76
	for i, tab := range tabs {
		switch number := strconv.Itoa(i + 1); {
		case tab == m.tab:
			line += ui.Selected.Render(" " + number + " " + string(tab) + " ")
		case m.width < namesWidth:
			line += " " + ui.Faint.Render(number) + " " + string(tab[:3]) + " "
		default:
			line += " " + ui.Faint.Render(number) + " " + string(tab) + " "
		}
	}
	return " " + line
}
