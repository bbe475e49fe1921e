package tui

import (
	"context"
	"io"
	"sync"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"example.com/space/cli/internal/console"
	"example.com/space/cli/tui/internal/ui"
)

// batchTime is the least time between two frames that the user did not cause.
const batchTime = 2 * time.Second / framesPerSecond

type (
	wakeMsg struct{}
	// returnMsg is the end of a program that had the terminal.
	returnMsg func()
)

// loop is ui.Loop on Bubble Tea.
type loop struct {
	ctx      context.Context
	terminal *console.Console
	wake     chan struct{}
	commands []tea.Cmd // for the end of this update

	mu     sync.Mutex
	posted []func()
}

func (l *loop) Post(f func()) {
	l.mu.Lock()
	l.posted = append(l.posted, f)
	l.mu.Unlock()
	l.Repaint()
}

func (l *loop) Repaint() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

func (l *loop) Exec(program ui.Program, done func(error)) {
	run := handover(func() error { return program(l.ctx, l.terminal) })
	l.command(tea.Exec(run, func(err error) tea.Msg {
		return returnMsg(func() {
			if done != nil {
				done(err)
			}
		})
	}))
}

func (l *loop) command(cmd tea.Cmd) { l.commands = append(l.commands, cmd) }

func (l *loop) takeCommands() tea.Cmd {
	commands := l.commands
	l.commands = nil
	return tea.Batch(commands...)
}

func (l *loop) takePosted() (posted []func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	posted, l.posted = l.posted, nil
	return posted
}

// pump coalesces repaint requests into few messages, until ctx ends.
func (l *loop) pump(ctx context.Context, send func(tea.Msg)) {
	for {
		select {
		case <-l.wake:
			send(wakeMsg{})
			time.Sleep(batchTime)
		case <-ctx.Done():
			return
		}
	}
}

// handover is a tea.ExecCommand that already has its streams.
type handover func() error

func (h handover) Run() error        { return h() }
func (handover) SetStdin(io.Reader)  {}
func (handover) SetStdout(io.Writer) {}
func (handover) SetStderr(io.Writer) {}
