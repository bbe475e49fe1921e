package tui

import (
	tea "github.com/charmbracelet/bubbletea"

	"example.com/space/cli/tui/internal/ui"
)

// keysOf splits letters that arrived together into presses. A paste stays whole, so that it is never taken for commands.
func keysOf(msg tea.Msg) (keys []ui.Key) {
	switch msg := msg.(type) {
	case tea.MouseMsg:
		switch msg.Button {
		case tea.MouseButtonWheelUp:
			return []ui.Key{{Name: "wheelup"}}
		case tea.MouseButtonWheelDown:
			return []ui.Key{{Name: "wheeldown"}}
		}
	case tea.KeyMsg:
		if msg.Alt { // Nothing is bound with Alt, and a quick Escape before a key looks the same.
			keys, msg.Alt = append(keys, ui.Key{Name: "esc"}), false
		}
		switch {
		case msg.Paste:
			return []ui.Key{{Name: "paste", Text: string(msg.Runes)}}
		case msg.Type == tea.KeySpace:
			return append(keys, ui.Key{Name: "space", Text: " "})
		case msg.Type != tea.KeyRunes:
			return append(keys, ui.Key{Name: msg.String()})
		}
		for _, r := range msg.Runes {
			keys = append(keys, ui.Key{Name: string(r), Text: string(r)})
		}
	}
	return keys
}
