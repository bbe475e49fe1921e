package tui

import (
	"context"
	"errors"
	"fmt"
	"io"

	tea "github.com/charmbracelet/bubbletea"

	"example.com/space/cli/internal/console"
	_ "example.com/space/cli/tui/internal/noquery"
	"example.com/space/cli/tui/internal/ui"
	"example.com/space/cluster"
	"example.com/space/engine/client"
)

// framesPerSecond is low because the renderer ticks even when there is nothing to draw.
const framesPerSecond = 25

// Host is what the dashboard needs of the machine that it runs on.
type Host interface {
	ui.Laptop
	// Connect reads where the engine is now.
	Connect() (*client.Client, error)
	// Local reports whether that engine is the one that Examine and Up are about.
	Local() bool
	Examine(ctx context.Context) (cluster.Report, error)
	// EngineLog writes the end of that engine's log, and follows it.
	EngineLog(ctx context.Context, to io.Writer) error
	// Up starts the engine. It has the terminal, for its steps, its questions and sudo.
	Up(ctx context.Context, terminal *console.Console) error
}

// Run shows the dashboard until the user quits or ctx ends, and leaves the terminal as it was.
func Run(ctx context.Context, terminal *console.Console, host Host) error {
	running, stop := context.WithCancel(ctx)
	defer stop()
	m := newModel(running, terminal, host)
	program := tea.NewProgram(m, tea.WithInput(terminal.In), tea.WithOutput(terminal.Out), tea.WithAltScreen(),
		tea.WithMouseCellMotion(), tea.WithFPS(framesPerSecond), tea.WithoutSignalHandler())
	m.env.Go(func() { m.feed.Run(running) })
	go func() {
		m.loop.pump(running, program.Send)
		program.Quit()
	}()
	if _, err := program.Run(); errors.Is(err, tea.ErrProgramPanic) {
		return errors.New("the dashboard crashed, and sandboxes are not affected: run `space` again, and report the trace above")
	} else if err != nil && ctx.Err() == nil {
		return fmt.Errorf("run the dashboard: %w", err)
	}
	return ctx.Err()
}
