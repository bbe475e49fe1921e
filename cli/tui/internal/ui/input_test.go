package ui

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestInputEdits(t *testing.T) {
	var in Input
	for _, step := range []struct {
		key  Key
		want string
	}{
		{Key{Name: "backspace"}, ""},
		{Key{Name: "paste", Text: "echo\t世界\r\n"}, "echo 世界"},
		{Key{Name: "left"}, "echo 世界"},
		{Key{Name: "q", Text: "q"}, "echo 世q界"},
		{Key{Name: "ctrl+w"}, "echo 界"},
		{Key{Name: "ctrl+u"}, "界"},
		{Key{Name: "delete"}, ""},
	} {
		if !in.Edit(step.key) || in.Value() != step.want {
			t.Fatalf("after %+v it holds %q, want %q", step.key, in.Value(), step.want)
		}
	}
	if in.Edit(Key{Name: "enter"}) {
		t.Error("it took enter")
	}
}

func TestInputFitsAfterAnyKeys(t *testing.T) {
	keys := []Key{{Name: "space", Text: " "}, {Name: "世", Text: "世"}, {Name: "paste", Text: "left"}, {Name: "paste", Text: "\x1b[2J\u202e"}}
	for _, name := range editingKeys {
		keys = append(keys, Key{Name: name})
	}
	rapid.Check(t, func(t *rapid.T) {
		var in Input
		width := rapid.IntRange(2, 20).Draw(t, "width")
		for _, key := range rapid.SliceOf(rapid.SampledFrom(keys)).Draw(t, "keys") {
			before := in.Value()
			if !in.Edit(key) || key.Text == "" && len(in.Value()) > len(before) || key.Text == "left" && len(in.Value()) != len(before)+4 {
				t.Fatalf("%+v turned %q into %q", key, before, in.Value())
			}
			if view := in.View(width); Width(view) > width || strings.Contains(view, "\x1b[2J") || strings.Contains(view, "\u202e") {
				t.Fatalf("%q is shown as %q", in.Value(), view)
			}
		}
	})
}

func TestSafeEscapesOnlyWhatWouldSteerOrShift(t *testing.T) {
	for text, want := range map[string]string{"हिन्दी 数据": "हिन्दी 数据", "\u093fa": `\u093fa`, "\x1b]52;c;\a": `\x1b]52;c;\a`} {
		if got := Safe(text); got != want {
			t.Errorf("Safe(%q) = %q, want %q", text, got, want)
		}
	}
}
