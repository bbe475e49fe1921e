package templates

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/space/cli/internal/buildview"
	"example.com/space/cli/internal/describe"
	"example.com/space/cli/tui/internal/ui"
	"example.com/space/engine"
	"example.com/space/engine/lib/termtext"
)

// View implements ui.Screen.
func (s *Screen) View(width, height int) []string {
	r, found := s.Selected()
	switch {
	case s.env.State.Connections == 0:
		return ui.MessageBox("Templates", "Loading the templates…", "", width, height)
	case !found:
		return s.Box("Templates", width, height)
	case s.isZoomed():
		return s.pane(r, width, height)
	}
	top := min(len(s.Rows())+3, height/2)
	return append(s.Box("Templates", width, top), s.pane(r, width, height-top)...)
}

func (s *Screen) pane(r row, width, height int) []string {
	name := ui.Safe(r.name())
	switch {
	case r.building() || r.failed() && (r.template == nil || !s.isZoomed()):
		return ui.Box("Build of "+name, "", s.buildLines(r, width-4, height-2), width, height)
	case r.template == nil:
		advice := "It is built on first use: create a sandbox from it, or press p to give it a pool. " +
			"Press n to build a template of your own."
		if _, found := s.env.State.Templates[engine.TemplateRef{Name: engine.DefaultTemplate, Tag: engine.DefaultTag}]; !found {
			advice = "It starts from base, which is missing. `space up` adds that. Press n to build a template of your own."
		}
		return ui.MessageBox(name, "A stock template, not built yet", advice, width, height)
	}
	lines, note := facts(r, width-4), ""
	hidden := max(len(lines)-(height-2), 0)
	if s.isZoomed() {
		s.page, s.scroll = height-2, min(s.scroll, hidden)
		lines, hidden = lines[s.scroll:], hidden-s.scroll
	}
	if hidden > 0 {
		note = ui.Faint.Render(ui.Count(hidden, "more line", "more lines"))
	}
	return ui.Box(name, note, lines, width, height)
}

// buildLines has the last steps, then the bars, as much output as fits, and how it failed.
func (s *Screen) buildLines(r row, width, height int) []string {
	run := cmp.Or(r.run, s.watched)
	if run == nil {
		return ui.Message("Reading the build…", "", width, height)
	}
	var ending []string
	if r.run == nil && r.failed() {
		ending = ui.Bad.Wrap(buildview.Outcome(*r.build), width)
		ending = append(ending[:min(len(ending), max(height/2, 1))], ui.Faint.Render("Press l for the whole log, or n to build again."))
	} else if run.failure != nil {
		return ui.Failure("Cannot follow the build", fmt.Errorf("%w\nPress l to try its log", run.failure), width, height)
	}
	run.mu.Lock()
	defer run.mu.Unlock()
	progress, available := &run.progress, height-len(ending)
	bars := progress.Bars(width)
	output := progress.Output(available)
	if len(progress.Steps)+len(bars)+len(output)+len(ending) == 0 {
		return ui.Message("Waiting for the first step…", "", width, height)
	}
	var lines []string
	steps := min(len(progress.Steps), max(available-len(bars)-len(output), available/2, 0))
	for _, step := range progress.Steps[len(progress.Steps)-steps:] {
		mark := ui.Warn.Render("●")
		if step.Finished {
			mark = ui.Good.Render("✓")
		} else if progress.Ended != nil {
			mark = ui.Bad.Render("✗")
		}
		lines = append(lines, ui.Spread(mark+" "+step.Title, "  "+ui.Faint.Render(step.Result(s.env.Now())), width))
	}
	lines = append(lines, bars[:min(len(bars), max(available-len(lines), 0))]...)
	for _, line := range progress.Output(available - len(lines)) {
		lines = append(lines, ui.Faint.Render("  "+line))
	}
	return append(lines, ending...)
}

// facts leaves out what the template does not set.
func facts(r row, width int) (lines []string) {
	const labelWidth = 12
	add := func(label string, values ...string) {
		for _, value := range values {
			if value == "" {
				continue
			}
			for _, line := range ui.Wrap(termtext.Line(value), width-labelWidth) {
				lines, label = append(lines, ui.Faint.Render(ui.Fit(label, labelWidth))+line), ""
			}
		}
	}
	manifest, config := r.template.Manifest, r.template.Manifest.Config
	digest := string(r.template.Digest)
	if len(digest) > width-labelWidth {
		digest = describe.Digest(r.template.Digest)
	}
	add("Digest", digest)
	add("Size", describe.Bytes(manifest.StoredSize())+" compressed, "+describe.Bytes(manifest.Rootfs.ImageSize)+" as a disk")
	if r.pool.Size > 0 {
		add("Pool", fmt.Sprintf("%d ready, %d wanted on each worker", r.pool.Ready, r.pool.Size), r.pool.Error)
	}
	const namedUsers = 12
	users := strings.Join(r.users[:min(len(r.users), namedUsers)], ", ")
	if len(r.users) > namedUsers {
		users += fmt.Sprintf(" and %d more", len(r.users)-namedUsers)
	}
	add("Sandboxes", users)
	add("Snapshot", string(manifest.Snapshot))
	add("Resources", resources(config.Resources))
	add("User", config.User)
	add("Workdir", config.Workdir)
	add("Entrypoint", words(config.Entrypoint))
	add("Command", words(config.Cmd))
	if config.Start != nil {
		add("Start", config.Start.Command)
		add("Ready", config.Start.Ready)
	}
	if config.Network != nil {
		egress := config.Network.Egress
		add("Network", fmt.Sprintf("%s by default, with %s", egress.DefaultAction,
			ui.Count(len(egress.Allow)+len(egress.Deny), "rule", "rules")))
	}
	add("Ports", strings.Join(config.ExposedPorts, ", "))
	add("Volumes", strings.Join(config.Volumes, ", "))
	add("Env", pairs(config.Env)...)
	add("Labels", pairs(config.Labels)...)
	return lines
}

func resources(size engine.Resources) string {
	var parts []string
	if size.VCPU > 0 {
		parts = append(parts, ui.Count(size.VCPU, "CPU", "CPUs"))
	}
	if size.MemoryMiB > 0 {
		parts = append(parts, describe.Bytes(int64(size.MemoryMiB)<<20)+" of memory")
	}
	return strings.Join(parts, ", ")
}

func words(command []string) string {
	if len(command) == 0 {
		return ""
	}
	return fmt.Sprintf("%q", command)
}

func pairs(values map[string]string) (texts []string) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		texts = append(texts, name+"="+values[name])
	}
	return texts
}
