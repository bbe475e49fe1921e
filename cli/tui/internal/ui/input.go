package ui

import (
	"slices"
	"strings"
	"unicode"
)

const maxInputRunes = 4096

// Input is a line of text being edited. The zero value is ready.
type Input struct {
	// Changed, if set, follows each edit.
	Changed func()
	text    []rune
	cursor  int
}

// Value is the text.
func (in *Input) Value() string { return string(in.text) }

// Set replaces the text, without calling Changed.
func (in *Input) Set(text string) {
	in.text = []rune(text)
	in.cursor = len(in.text)
}

// Edit reports whether the key is one that edits.
func (in *Input) Edit(key Key) bool {
	before := in.Value()
	switch key.Name {
	case "left", "ctrl+b":
		in.cursor = max(in.cursor-1, 0)
	case "right", "ctrl+f":
		in.cursor = min(in.cursor+1, len(in.text))
	case "home", "ctrl+a":
		in.cursor = 0
	case "end", "ctrl+e":
		in.cursor = len(in.text)
	case "backspace", "ctrl+h":
		in.remove(max(in.cursor-1, 0), in.cursor)
	case "delete", "ctrl+d":
		in.remove(in.cursor, min(in.cursor+1, len(in.text)))
	case "ctrl+u":
		in.remove(0, in.cursor)
	case "ctrl+k":
		in.remove(in.cursor, len(in.text))
	case "ctrl+w":
		head := strings.TrimRight(string(in.text[:in.cursor]), " ")
		in.remove(len([]rune(head[:strings.LastIndex(head, " ")+1])), in.cursor)
	default:
		if key.Text == "" {
			return false
		}
		in.insert(key.Text)
	}
	if in.Changed != nil && in.Value() != before {
		in.Changed()
	}
	return true
}

func (in *Input) insert(text string) {
	typed := []rune(strings.TrimRight(text, "\r\n"))
	typed = typed[:min(len(typed), max(maxInputRunes-len(in.text), 0))]
	for i, r := range typed {
		if unicode.IsControl(r) {
			typed[i] = ' '
		}
	}
	in.text = slices.Insert(in.text, in.cursor, typed...)
	in.cursor += len(typed)
}

func (in *Input) remove(from, to int) {
	in.text, in.cursor = slices.Delete(in.text, from, to), from
}

// View shows the text around the cursor, in at most a width.
func (in *Input) View(width int) string {
	under, after := " ", ""
	if in.cursor < len(in.text) {
		under, after = Safe(string(in.text[in.cursor])), Safe(string(in.text[in.cursor+1:]))
	}
	before := in.text[max(in.cursor-max(width, 0), 0):in.cursor]
	for len(before) > 0 && Width(Safe(string(before))+under) >= width {
		before = before[1:]
	}
	return Cut(Safe(string(before))+Selected.Render(under)+after, width)
}
