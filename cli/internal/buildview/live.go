package buildview

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/text/width"

	"example.com/space/cli/internal/console"
	"example.com/space/cli/internal/tty"
	"example.com/space/engine"
	"example.com/space/engine/lib/termtext"
)

const (
	outputRows = 6
	barCells   = 20
)

// live prints each finished step once, and redraws the running steps below them.
type live struct {
	to      io.Writer
	palette console.Palette
	size    func() engine.TerminalSize
	closed  chan struct{}

	mu        sync.Mutex
	running   runningSteps
	transfers []engine.Transfer
	drawn     int // rows that the next frame replaces
}

func newLive(c *console.Console) *live {
	l := &live{to: c.Err, palette: c.ErrPalette(), size: func() engine.TerminalSize { return tty.Size(c.Err) }, closed: make(chan struct{})}
	go console.Animate(l.closed, &l.mu, func() { l.draw() })
	return l
}

func (l *live) Show(event engine.BuildEvent) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case event.Type == engine.BuildStepStarted && event.Step != nil:
		l.running.start(event)
	case event.Type == engine.BuildStepFinished && event.Step != nil:
		result := Step{Cached: event.Cached, started: l.running.finish(event).started}.Result(event.Time)
		if len(l.running) == 0 {
			l.transfers = nil
		}
		l.draw(l.stepRow(l.palette.Green("✓"), *event.Step, result))
	case event.Type == engine.BuildOutput:
		step := l.running.of(event)
		step.tail = last(append(step.tail, step.output.add(event.Text)...), outputRows)
	case event.Type == engine.BuildTransfer && event.Transfer != nil:
		l.transfers = track(l.transfers, *event.Transfer)
	case event.Type == engine.BuildNotice:
		l.draw(strings.Split(termtext.Lines(event.Text), "\n")...)
	}
}

func (l *live) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	close(l.closed)
	var unfinished []string
	for _, step := range l.running {
		unfinished = append(unfinished, l.stepRow(l.palette.Red("✗"), step.BuildStep, elapsed(time.Since(step.started))))
	}
	l.running, l.transfers = nil, nil
	l.draw(unfinished...)
}

// track keeps the transfers that are under way.
func track(transfers []engine.Transfer, transfer engine.Transfer) []engine.Transfer {
	if i := slices.IndexFunc(transfers, func(t engine.Transfer) bool { return t.Name == transfer.Name }); i >= 0 {
		transfers[i] = transfer
	} else {
		transfers = append(transfers, transfer)
	}
	return slices.DeleteFunc(transfers, complete)
}

// draw replaces the last frame with lines that stay, and a new frame.
func (l *live) draw(staying ...string) {
	frame := l.frame()
	if l.drawn+len(staying)+len(frame) == 0 {
		return
	}
	text := "\r"
	if l.drawn > 0 {
		text += fmt.Sprintf("\x1b[%dA", l.drawn)
	}
	text += "\x1b[J"
	for _, row := range append(staying, frame...) {
		text += row + "\r\n"
	}
	l.drawn = len(frame)
	fmt.Fprint(l.to, text)
}

// frame fits the screen, since a row that wraps or scrolls away cannot be erased.
func (l *live) frame() (rows []string) {
	available := int(l.size().Rows) - 1
	outputEach := min(outputRows, max(0, available-len(l.running)-len(l.transfers))/max(1, len(l.running)))
	for _, step := range l.running {
		rows = append(rows, l.stepRow(console.Spinner(), step.BuildStep, elapsed(time.Since(step.started))))
		for _, line := range last(slices.Concat(step.tail, step.output.unfinished()), outputEach) {
			rows = append(rows, l.palette.Dim(fit("  "+line, l.columns())))
		}
	}
	for _, transfer := range l.transfers {
		rows = append(rows, transferRow(transfer, l.columns()))
	}
	return rows[:min(len(rows), available)]
}

// columns leaves the last one free, where some terminals wrap early.
func (l *live) columns() int { return int(l.size().Cols) - 1 }

func (l *live) stepRow(mark string, step engine.BuildStep, result string) string {
	available := l.columns() - len("x   "+result)
	if available < len("[1/1]") {
		return fit(counter(step), l.columns())
	}
	return mark + " " + fit(title(step), available) + "  " + l.palette.Dim(result)
}

func transferRow(t engine.Transfer, columns int) string {
	const widestRest = len("    1000 MiB of 1000 MiB")
	name, bar := fit(termtext.Line(t.Name), max(12, columns/3)), ""
	if cells := min(barCells, columns-len(name)-widestRest); t.Total > 0 && cells > 0 {
		filled := int(float64(cells) * float64(max(0, t.Bytes)) / float64(t.Total))
		bar = strings.Repeat("█", filled) + strings.Repeat("░", cells-filled) + " "
	}
	return fit("  "+name+" "+bar+amount(t), columns)
}

// fit cuts text to a number of columns.
func fit(text string, columns int) string {
	used, cut := 0, 0
	for i, r := range text {
		if used < columns {
			cut = i
		}
		if used += cellsOf(r); used > columns {
			if columns < 1 {
				return ""
			}
			return text[:cut] + "…"
		}
	}
	return text
}

func cellsOf(r rune) int {
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}

func last(lines []string, n int) []string { return lines[max(0, len(lines)-n):] }
