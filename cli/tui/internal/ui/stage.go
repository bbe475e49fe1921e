package ui

import "slices"

const maxNoticeLines = 6

type notice struct {
	text   string
	failed bool
}

func (n notice) lines(width, height int) []string {
	if n.text == "" {
		return nil
	}
	sign, style := "  ", Plain
	if n.failed {
		sign, style = "✗ ", Bad
	}
	lines := Wrap(n.text, width-4)
	lines = lines[:min(len(lines), maxNoticeLines, height/2)]
	for i, line := range lines {
		lines[i], sign = Fit(" "+style.Render(sign+line), width), "  "
	}
	return lines
}

// Stage gives a screen its keys, and draws it with its dialog, notice and hints.
type Stage struct {
	Env    *Env
	Screen Screen
	// Everywhere are the keys of every screen. Back is for an escape that nothing else uses.
	Everywhere []Binding
	Back, Quit func()
}

// TakeJump returns where a screen asked to go, once.
func (s *Stage) TakeJump() (target *Target) {
	target, s.Env.jump = s.Env.jump, nil
	return target
}

func (s *Stage) input() *Input {
	typing, can := s.Screen.(Typing)
	if s.Env.dialog != nil {
		typing, can = s.Env.dialog.(Typing)
	}
	if !can {
		return nil
	}
	return typing.Input()
}

// bindings are the keys that work now. The hints always show the last ones.
func (s *Stage) bindings() (first, last []Binding) {
	switch {
	case s.Env.dialog != nil:
		first = s.Env.dialog.Bindings(s.Env)
		if _, taken := find(first, Key{Name: "esc"}); !taken {
			last = []Binding{Bind("esc", "close", "", s.Env.Close)}
		}
		return first, last
	case s.input() != nil:
		return append(s.Screen.Bindings(), Bind("esc", "", "", s.escape)), nil
	}
	general, last := s.general()
	return slices.Concat(s.Screen.Bindings(), general), last
}

func (s *Stage) general() (first, last []Binding) {
	return append(slices.Clone(s.Everywhere), Bind("esc", "", "dismiss, clear or go back", s.escape)),
		[]Binding{Bind("?", "help", "this help", s.help), Bind("q ctrl+c", "quit", "quit; sandboxes still run", s.Quit)}
}

func (s *Stage) escape() {
	if escaper, can := s.Screen.(Escaper); !can || !escaper.Escape() {
		s.Back()
	}
}

func (s *Stage) help() {
	first, last := s.general()
	s.Env.Open(&helpDialog{bindings: slices.Concat(s.Screen.Bindings(), first, last)})
}

// Press handles a key. A failure stays in view while the user only moves about.
func (s *Stage) Press(key Key) {
	failed := s.Env.notice.failed
	if !failed {
		s.Env.notice = notice{}
	}
	input := s.input()
	if input != nil && input.Edit(key) {
		return
	}
	if failed && key.Name == "esc" && input == nil && s.Env.dialog == nil {
		s.Env.notice = notice{}
		return
	}
	if binding, found := find(slices.Concat(s.bindings()), key); found {
		if binding.Help().Desc != "" {
			s.Env.notice = notice{}
		}
		binding.Do()
	}
}

// View draws exactly a size.
func (s *Stage) View(width, height int) []string {
	notice := s.Env.notice.lines(width, height)
	height -= len(notice) + 1
	body := Block(s.Screen.View(width, height), width, height)
	if s.Env.dialog != nil {
		body = overlay(body, s.Env.dialog.View(width-4, height), width)
	}
	first, last := s.bindings()
	return append(append(body, notice...), hints(first, last, width))
}
