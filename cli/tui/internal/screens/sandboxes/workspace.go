package sandboxes

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"strings"

	"example.com/space/cli/internal/console"
	"example.com/space/cli/internal/describe"
	"example.com/space/cli/internal/ports"
	"example.com/space/cli/internal/workspace"
	"example.com/space/cli/tui/internal/ui"
	"example.com/space/engine"
)

func (s *Screen) workspaceActions(sandbox engine.Sandbox) []ui.Binding {
	if !workspace.Has(sandbox) {
		return nil
	}
	return []ui.Binding{
		ui.Bind("v", "diff", "show its changes", func() { s.diff(sandbox) }),
		ui.Bind("a", "apply", "apply its changes here", func() { s.apply(sandbox) }),
		ui.Bind("S", "sync", "send local changes", func() {
			s.env.Command("sync "+describe.Sandbox(sandbox), func(_, said string) { s.env.Notify(said) }, "sync", string(sandbox.ID))
		}),
	}
}

func (s actor) diff(sandbox engine.Sandbox) {
	s.showPatch("Changes in "+describe.Sandbox(sandbox), &sandbox, string(sandbox.ID))
}

// showPatch shows the output of space diff, and offers to apply a sandbox if it is given one.
func (s actor) showPatch(title string, applicable *engine.Sandbox, args ...string) {
	s.env.Command("compare the files", func(patch, _ string) {
		pager := &ui.Pager{Title: title, Lines: paintPatch(patch)}
		if applicable != nil {
			pager.Actions = []ui.Binding{ui.Bind("a", "apply "+describe.Sandbox(*applicable), "", func() { s.env.Close(); s.apply(*applicable) })}
		}
		if patch == "" {
			s.env.Notify(title + ": none.")
		} else {
			s.env.Open(pager)
		}
	}, append([]string{"diff"}, args...)...)
}

func paintPatch(patch string) (lines []string) {
	styles := map[describe.PatchLine]ui.Style{
		describe.PatchHeader: ui.Accent, describe.PatchHunk: ui.Faint, describe.PatchAdded: ui.Good, describe.PatchRemoved: ui.Bad,
	}
	for kind, line := range describe.PatchLines(patch) {
		line = ui.Safe(strings.ReplaceAll(line, "\t", "    "))
		if style, styled := styles[kind]; styled {
			line = style.Render(line)
		}
		lines = append(lines, line)
	}
	return lines
}

// apply lends the terminal to the command, which lists the changes, asks, and writes exactly what it listed.
func (s actor) apply(sandbox engine.Sandbox) {
	s.env.Exec(func(ctx context.Context, terminal *console.Console) error {
		terminal.Noticef("\n── space apply %s ──", sandbox.Label())
		if err := s.env.Laptop.Run(ctx, terminal, "apply", string(sandbox.ID)); errors.Is(err, console.ErrDeclined) {
			return nil
		} else if err != nil {
			terminal.Noticef("space: %v", err)
		}
		terminal.Noticef("Press Enter to return to the dashboard.")
		_, err := console.Interruptible(ctx, func() (string, error) { return bufio.NewReader(terminal.In).ReadString('\n') })
		return err
	}, func(error) {})
}

func portsField() *ui.Field {
	return &ui.Field{Label: "Ports", Placeholder: "[LOCAL:]PORT ...", Help: "Each is on localhost for as long as the sandbox exists, like 8080:3000."}
}

func readPorts(field *ui.Field) (mappings []ports.Mapping, err error) {
	for _, word := range field.Words() {
		mapping, err := ports.ParseMapping(word)
		if err != nil {
			return nil, err
		}
		mappings = append(mappings, mapping)
	}
	return mappings, nil
}

func (s *Screen) forward(sandbox engine.Sandbox) {
	field := portsField()
	s.env.Open(&ui.Form{Title: "Forward ports to " + describe.Sandbox(sandbox), Verb: "forward", Fields: []*ui.Field{field}, Submit: func() error {
		if mappings, err := readPorts(field); err != nil || len(mappings) == 0 {
			return cmp.Or(err, errors.New("type a port, like 3000"))
		}
		s.env.Command("forward the ports", func(string, string) {
			_, forwarded := s.env.Laptop.Describe(sandbox)
			s.env.Notify("Forwarded from localhost: " + ports.List(forwarded) + ".")
		}, append([]string{"forward", "--detach", string(sandbox.ID)}, field.Words()...)...)
		return nil
	}})
}
