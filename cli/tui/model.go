package tui

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"golang.org/x/sys/unix"

	"example.com/space/cli/internal/console"
	"example.com/space/cli/tui/internal/screens/offline"
	"example.com/space/cli/tui/internal/state"
	"example.com/space/cli/tui/internal/ui"
)

const minWidth, minHeight = 50, 12

// model is the root: the header, the tabs, and the screen in front.
type model struct {
	host    Host
	loop    *loop
	feed    *state.Feed
	env     *ui.Env
	stage   ui.Stage
	screens map[ui.Tab]ui.Screen

	tab           ui.Tab // empty until an engine has answered
	cameFrom      ui.Tab
	hide          context.CancelFunc
	width, height int
}

func newModel(ctx context.Context, terminal *console.Console, host Host) *model {
	m := &model{host: host, loop: &loop{ctx: ctx, terminal: terminal, wake: make(chan struct{}, 1)}, hide: func() {}}
	m.feed = &state.Feed{Connect: host.Connect, Wake: m.loop.Repaint}
	m.env = &ui.Env{Loop: m.loop, Laptop: host, Context: ctx, State: state.New(), Now: time.Now}
	m.screens = newScreens(m.env, host)
	m.stage = ui.Stage{Env: m.env, Back: m.back, Quit: func() { m.loop.command(tea.Quit) }}
	if host.Local() {
		m.stage.Screen = offline.New(m.env, host.Examine)
	} else {
		m.stage.Screen = offline.New(m.env, nil)
	}
	m.stage.Everywhere = m.everywhere()
	return m
}

func (m *model) Init() tea.Cmd { return nil }

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.resize(msg)
	case wakeMsg:
		m.catchUp()
	case returnMsg:
		m.catchUp()
		msg()
		m.loop.command(tea.EnableMouseCellMotion) // Bubble Tea restores all but this.
	case tea.ResumeMsg:
		m.loop.command(tea.EnableMouseCellMotion)
	default:
		for _, key := range keysOf(msg) {
			m.press(key)
			m.followJump()
		}
	}
	m.followJump()
	return m, m.loop.takeCommands()
}

func (m *model) resize(size tea.WindowSizeMsg) {
	if m.width, m.height = size.Width, size.Height; m.width == 0 || m.height == 0 {
		m.width, m.height = 80, 24 // A serial line or a bare pty does not know its size.
	}
}

func (m *model) catchUp() {
	connected, changed := m.feed.Drain(m.env.State)
	if connected != nil {
		m.env.Client = connected
	}
	if m.tab == "" && m.env.State.Connections > 0 {
		m.show(ui.Target{Tab: ui.Sandboxes})
	} else if changed {
		m.stage.Screen.Refresh()
	}
	m.stage.Everywhere = m.everywhere()
	for _, f := range m.loop.takePosted() {
		f()
	}
}

func (m *model) press(key ui.Key) {
	switch {
	case key.Name == "ctrl+c", key.Name == "q" && m.tooSmall():
		m.stage.Quit()
	case key.Name == "ctrl+z":
		m.suspend()
	case !m.tooSmall(): // Keys are ignored while their effect could not be shown.
		m.stage.Press(key)
	}
}

func (m *model) everywhere() (bindings []ui.Binding) {
	if m.canBringUp() {
		bindings = append(bindings, ui.Bind("u", "bring the engine up", "", m.up))
	}
	if m.tab != "" {
		for i, tab := range tabs {
			bindings = append(bindings, ui.Bind(strconv.Itoa(i+1), "", string(tab), func() { m.switchTo(i) }))
		}
		bindings = append(bindings,
			ui.Bind("tab", "", "next screen", func() { m.switchTo(slices.Index(tabs, m.tab) + 1) }),
			ui.Bind("shift+tab", "", "previous screen", func() { m.switchTo(slices.Index(tabs, m.tab) + len(tabs) - 1) }))
	}
	return append(bindings, ui.Bind("ctrl+z", "", "suspend the dashboard", m.suspend))
}

func (m *model) canBringUp() bool { return m.env.State.Lost != nil && m.host.Local() }

func (m *model) up() {
	m.env.Exec(m.host.Up, func(err error) {
		if err != nil {
			m.env.Fail("bring the engine up", err)
		} else {
			m.env.Notify("The engine is up.")
		}
	})
}

// suspend needs a shell to come back from. The leader of a session has none: it would wait for ever to be continued.
func (m *model) suspend() {
	if session, err := unix.Getsid(0); err != nil || session == unix.Getpgrp() {
		m.env.Notify("There is no shell to go back to. Press q to quit.")
		return
	}
	m.loop.command(tea.Suspend)
}

func (m *model) switchTo(index int) {
	if tab := tabs[index%len(tabs)]; tab != m.tab {
		m.cameFrom = ""
		m.show(ui.Target{Tab: tab})
	}
}

func (m *model) followJump() {
	if target := m.stage.TakeJump(); target != nil {
		if target.Tab != m.tab {
			m.cameFrom = m.tab
		}
		m.show(*target)
	}
}

func (m *model) back() {
	if from := m.cameFrom; from != "" {
		m.switchTo(slices.Index(tabs, from))
	} else if m.tab != "" {
		m.switchTo(0)
	}
}

func (m *model) show(target ui.Target) {
	screen := m.screens[target.Tab]
	m.hide()
	var shown context.Context
	shown, m.hide = context.WithCancel(m.env.Context)
	m.tab, m.stage.Screen = target.Tab, screen
	screen.Show(shown, target)
	screen.Refresh()
}

func (m *model) tooSmall() bool { return m.width > 0 && (m.width < minWidth || m.height < minHeight) }

func (m *model) View() string {
	switch {
	case m.width == 0:
		return ""
	case m.tooSmall():
		advice := fmt.Sprintf("It is %dx%d, and needs %dx%d. q quits.", m.width, m.height, minWidth, minHeight)
		return strings.Join(ui.Block(ui.Message("Terminal too small", advice, m.width, m.height), m.width, m.height), "\n")
	}
	header := m.header()
	return strings.Join(append(header, m.stage.View(m.width, m.height-len(header))...), "\n")
}
