package sandboxes

import (
	"cmp"
	"fmt"
	"slices"

	"example.com/space/cli/internal/describe"
	"example.com/space/cli/internal/flagvalue"
	"example.com/space/cli/internal/ports"
	"example.com/space/cli/tui/internal/state"
	"example.com/space/cli/tui/internal/ui"
	"example.com/space/engine"
)

const labelWidth = 10

// summary is the detail in a few lines, for under the table.
func (s *Screen) summary(r *row, width int) []string {
	inner := width - 4
	lines := []string{ui.Spread(ui.Safe(string(r.ID)), resources(r.Resources), inner), ui.Faint.Render(ui.Safe(r.labels()))}
	if folder, forwarded := s.env.Laptop.Describe(r.Sandbox); folder != "" || len(forwarded) > 0 {
		lines[1] = ui.Spread(ui.Safe(cmp.Or(folder, r.labels())), ports.List(forwarded), inner)
	}
	if problems := problems(r); len(problems) > 0 {
		lines[1] = ui.Warn.Render(ui.Safe(problems[0]))
	}
	return s.box(r, append(lines, s.charts(r, inner, 2, true)...), width, belowHeight)
}

func (s *Screen) detail(r *row, width, height int) []string {
	inner := width - 4
	var lines []string
	for _, problem := range problems(r) {
		lines = append(lines, ui.Warn.Wrap(problem, inner)...)
	}
	lines = append(append(lines, s.facts(r, inner)...), "")
	if height >= 32 {
		lines = append(lines, s.charts(r, inner, 5, false)...)
	} else {
		lines = append(lines, s.charts(r, inner, 2, true)...)
	}
	if snapshots := snapshotsOf(s.env.State, r.ID); len(snapshots) > 0 {
		lines = append(lines, "", ui.Faint.Render("Snapshots"))
		for _, snapshot := range snapshots[:min(len(snapshots), height)] {
			lines = append(lines, ui.Spread(ui.Safe(snapshotName(snapshot)), "  "+s.describeSnapshot(snapshot), inner))
		}
	}
	return s.box(r, lines, width, height)
}

func (s *Screen) box(r *row, lines []string, width, height int) []string {
	state, style := r.state()
	return ui.Box(ui.Safe(describe.Sandbox(r.Sandbox)), style.Render(ui.Safe(state)), lines, width, height)
}

func (s *Screen) facts(r *row, width int) (lines []string) {
	add := func(label, value string) {
		if value == "" {
			return
		}
		for _, line := range ui.Wrap(value, width-labelWidth) {
			lines, label = append(lines, ui.Faint.Render(ui.Fit(label, labelWidth))+line), ""
		}
	}
	add("ID", string(r.ID))
	add("Template", r.template())
	add("Size", resources(r.Resources))
	folder, forwarded := s.env.Laptop.Describe(r.Sandbox)
	add("Workspace", folder)
	add("Ports", ports.List(forwarded))
	created := ui.Age(s.env.Now().Sub(r.CreatedAt)) + " ago"
	if r.CreatedBy != "" {
		created += ", by user " + string(r.CreatedBy)
	}
	add("Created", created)
	if parent, found := s.env.State.Sandboxes[r.Parent]; found {
		add("Fork of", describe.Sandbox(parent))
	} else {
		add("Fork of", string(r.Parent))
	}
	if r.IdleTimeout != 0 {
		add("Idle", fmt.Sprintf("%s after %s", r.IdleAction, flagvalue.Duration(r.IdleTimeout)))
	}
	if r.Deadline != nil {
		add("Deadline", fmt.Sprintf("%s at %s", r.Deadline.Action, r.Deadline.At.Local().Format("2006-01-02 15:04:05")))
	}
	add("Worker", string(r.Worker))
	for _, mount := range r.Volumes {
		add("Volume", mount.Volume+" at "+mount.Path)
	}
	add("Labels", r.labels())
	return lines
}

func resources(r engine.Resources) string {
	return fmt.Sprintf("%d vCPU · %s · %s disk", r.VCPU, flagvalue.MiB(r.MemoryMiB), flagvalue.MiB(r.DiskMiB))
}

func problems(r *row) (texts []string) {
	for _, condition := range r.Conditions {
		unusual := r.State == engine.StateRunning || r.State == engine.StateFailed || condition.Reason == engine.ReasonWorkerAway
		if unusual && condition.Status != engine.ConditionTrue && condition.Message != "" && !slices.Contains(texts, condition.Message) {
			texts = append(texts, condition.Message)
		}
	}
	if r.SuspendReason != "" {
		texts = append(texts, "It was suspended: "+r.SuspendReason.Explain())
	}
	if r.ProcessesLost != nil {
		texts = append(texts, "It lost its processes: "+r.ProcessesLost.Reason)
	}
	return texts
}

// charts draws CPU against all of its vCPUs, and memory against its own peak.
func (s *Screen) charts(r *row, width, height int, sideBySide bool) []string {
	if !r.sampled {
		return []string{ui.Faint.Render(cmp.Or(map[engine.SandboxState]string{
			engine.StateSuspended: "It uses no CPU or memory. Press w to wake it.",
			engine.StateStopped:   "Press R to boot it from its disk.",
			engine.StateFailed:    "Press R to boot it from its disk.",
		}[r.State], "Waiting for its first sample…"))}
	}
	const gap = 4
	if sideBySide {
		width = (width - gap) / 2
	}
	history := s.env.State.History[r.ID]
	var cpu, memory []float64
	for _, sample := range history[max(len(history)-width, 0):] {
		cpu, memory = append(cpu, sample.CPUPercent), append(memory, float64(sample.MemoryBytes))
	}
	chart := func(label, now, peak string, values []float64, ceiling float64, style ui.Style) []string {
		lines := []string{ui.Spread(ui.Faint.Render(label)+" "+now, ui.Faint.Render("peak "+peak), width)}
		for _, line := range ui.Sparkline(values, ceiling, width, height) {
			lines = append(lines, style.Render(line))
		}
		return lines
	}
	first := chart("CPU", r.cpu(), fmt.Sprintf("%.0f%%", slices.Max(cpu)), cpu, float64(100*r.Resources.VCPU), ui.Accent)
	second := chart("Memory", r.memory(), describe.Bytes(int64(slices.Max(memory))), memory, 1.5*slices.Max(memory), ui.Marked)
	if sideBySide {
		return ui.Beside(ui.Block(first, width+gap, len(first)), second)
	}
	return append(append(first, ""), second...)
}

// snapshotsOf is newest first.
func snapshotsOf(w *state.State, id engine.SandboxID) (snapshots []engine.Snapshot) {
	for _, snapshot := range w.Snapshots {
		if snapshot.SandboxID == id && snapshot.State == engine.SnapshotReady {
			snapshots = append(snapshots, snapshot)
		}
	}
	slices.SortFunc(snapshots, func(a, b engine.Snapshot) int {
		return cmp.Or(b.CreatedAt.Compare(a.CreatedAt), cmp.Compare(b.ID, a.ID))
	})
	return snapshots
}

func snapshotName(snapshot engine.Snapshot) string {
	if snapshot.Name != nil {
		return *snapshot.Name
	}
	return string(snapshot.ID)
}

func (s *Screen) describeSnapshot(snapshot engine.Snapshot) string {
	return describe.Bytes(snapshot.Bytes) + ", " + ui.Age(s.env.Now().Sub(snapshot.CreatedAt)) + " ago"
}
