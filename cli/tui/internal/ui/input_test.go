package ui

import "testing"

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

func TestSafeEscapesOnlyWhatWouldSteerOrShift(t *testing.T) {
	for text, want := range map[string]string{"हिन्दी 数据": "हिन्दी 数据", "\u093fa": `\u093fa`, "\x1b]52;c;\a": `\x1b]52;c;\a`} {
		if got := Safe(text); got != want {
			t.Errorf("Safe(%q) = %q, want %q", text, got, want)
		}
	}
}
