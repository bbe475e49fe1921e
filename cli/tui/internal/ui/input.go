package ui

import (
	"slices"
	"strings"

	"github.com/charmbracelet/bubbles/cursor"
	"github.com/charmbracelet/bubbles/textinput"
	tea "github.com/charmbracelet/bubbletea"
)

const maxInputRunes = 4096

// editingKeys are the keys of textinput's key map that an Input takes. Tab and the vertical arrows are left to forms
// and tables.
var editingKeys = strings.Fields("left right home end backspace delete ctrl+a ctrl+b ctrl+d ctrl+e ctrl+f ctrl+h ctrl+k ctrl+u ctrl+w")

// Input is a line of text being edited. The zero value is ready.
type Input struct {
	// Changed, if set, is called after each edit.
	Changed func()
	model   textinput.Model
}

// Value is the text.
func (in *Input) Value() string { return in.model.Value() }

// Set replaces the text, without calling Changed.
func (in *Input) Set(text string) {
	in.model = textinput.New()
	in.model.CharLimit = maxInputRunes
	in.model.Cursor.SetMode(cursor.CursorStatic)
	in.model.Focus()
	in.model.SetValue(text)
}

// Edit applies a key, and reports whether it is one that edits.
func (in *Input) Edit(key Key) bool {
	// As a paste, text matches no binding.
	msg := tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune(strings.TrimRight(key.Text, "\r\n")), Paste: true}
	if slices.Contains(editingKeys, key.Name) {
		msg = tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune(key.Name)} // textinput matches a key by its name
	} else if key.Text == "" {
		return false
	}
	if !in.model.Focused() {
		in.Set("")
	}
	before := in.Value()
	if in.model, _ = in.model.Update(msg); in.Changed != nil && in.Value() != before {
		in.Changed()
	}
	return true
}

// View shows the text around the cursor, in at most width columns. Unlike the view of textinput, it escapes unsafe text.
func (in *Input) View(width int) string {
	text, at := []rune(in.Value()), in.model.Position()
	under, after := " ", ""
	if at < len(text) {
		under, after = Safe(string(text[at])), Safe(string(text[at+1:]))
	}
	before := text[max(at-max(width, 0), 0):at]
	for len(before) > 0 && Width(Safe(string(before))+under) >= width {
		before = before[1:]
	}
	return Cut(Safe(string(before))+Selected.Render(under)+after, width)
}
