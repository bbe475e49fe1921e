package ui

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Field is one line of a form: text, or one of Choices.
type Field struct {
	Label string
	// Value is what it starts with, and then what the user gave, trimmed.
	Value string
	// Placeholder stands in an empty field. Help shows while the field has the focus.
	Placeholder, Help string
	Choices           []string
	// Masked hides the value.
	Masked bool

	input Input
}

// Form asks for several values. Its texts are made safe.
type Form struct {
	Title string
	// Verb is the hint for enter.
	Verb   string
	Fields []*Field
	// Submit reads the fields. Its error is shown in the form, which stays open. Otherwise the form closes:
	// if the engine then refuses, Reopen brings it back as it was.
	Submit func() error

	focus int
	err   error
}

// Reopen shows the form again with an error, so that nothing typed is lost. If the user has opened another dialog, it only reports.
func (f *Form) Reopen(env *Env, err error) {
	if env.dialog != nil {
		env.Fail(f.Verb, err)
		return
	}
	f.err = err
	env.Open(f)
}

// Input implements Typing.
func (f *Form) Input() *Input {
	field := f.Fields[f.focus]
	if len(field.Choices) > 0 {
		return nil
	}
	if field.input.Changed == nil {
		field.input.Set(field.Value)
		field.input.Changed = func() { field.Value = strings.TrimSpace(field.input.Value()) }
	}
	return &field.input
}

// Bindings implements Dialog.
func (f *Form) Bindings(env *Env) []Binding {
	bindings := []Binding{Bind("enter", f.Verb, "", func() {
		f.settleChoices()
		if f.err = f.Submit(); f.err == nil && env.dialog == Dialog(f) {
			env.Close()
		}
	})}
	if count := len(f.Fields); count > 1 {
		bindings = append(bindings,
			Bind("tab down", "next field", "", func() { f.focus = (f.focus + 1) % count }),
			Bind("shift+tab up", "", "", func() { f.focus = (f.focus + count - 1) % count }))
	}
	if field := f.Fields[f.focus]; len(field.Choices) > 0 {
		bindings = append(bindings,
			Bind("←→ right l space", "choose", "", func() { field.turn(1) }), Bind("left h", "", "", func() { field.turn(-1) }))
	}
	return bindings
}

func (f *Form) settleChoices() {
	for _, field := range f.Fields {
		if len(field.Choices) > 0 {
			field.turn(0)
		}
	}
}

func (f *Field) turn(by int) {
	f.Value = f.Choices[(max(slices.Index(f.Choices, f.Value), 0)+by+len(f.Choices))%len(f.Choices)]
}

// View implements Dialog.
func (f *Form) View(width, height int) []string {
	f.settleChoices()
	width = min(width, dialogWidth)
	labelWidth := 0
	for _, field := range f.Fields {
		labelWidth = max(labelWidth, Width(field.Label)+2)
	}
	var lines []string
	for i, field := range f.Fields {
		label := "  " + Fit(field.Label, labelWidth)
		if i == f.focus {
			label = Accent.Render("› " + Fit(field.Label, labelWidth))
		}
		lines = append(lines, label+f.value(field, i == f.focus, width-6-labelWidth))
	}
	below, style := f.Fields[f.focus].Help, Faint
	if f.err != nil {
		below, style = "✗ "+f.err.Error(), Bad
	}
	lines = append(append(lines, ""), style.Wrap(below, width-4)...)
	return dialogBox(f.Title, "", lines, width, height)
}

func (f *Form) value(field *Field, focused bool, width int) string {
	switch {
	case len(field.Choices) > 0 && focused:
		return Selected.Render("‹ " + Cut(Safe(field.Value), width-4) + " ›")
	case len(field.Choices) > 0:
		return Faint.Render("‹ ") + Cut(Safe(field.Value), width-4) + Faint.Render(" ›")
	case field.Masked && field.Value != "":
		return strings.Repeat("•", min(len(field.Value), max(width, 0)))
	case focused && field.Value == "":
		return f.Input().View(width) + Faint.Render(Safe(field.Placeholder))
	case focused:
		return f.Input().View(width)
	case field.Value == "":
		return Faint.Render(Safe(field.Placeholder))
	}
	return Safe(field.Value)
}

// PathFrom reads a field's path. It expands ~, as a shell would have, and never returns the name that means stdin.
func PathFrom(dir, path string) string {
	if home, err := os.UserHomeDir(); err == nil && (path == "~" || strings.HasPrefix(path, "~/")) {
		return home + path[1:]
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	if path == "-" {
		return "./" + path
	}
	return path
}

// Words splits a field's list at spaces and commas.
func (f *Field) Words() []string { return strings.Fields(strings.ReplaceAll(f.Value, ",", " ")) }
