// Package progress shows named steps on stderr: live on a terminal, and as plain lines otherwise.
package progress

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"example.com/space/cli/internal/console"
	"example.com/space/cli/internal/tty"
	"example.com/space/engine/lib/termtext"
)

const (

	// Plain output names what a slow step is doing this often, so that a log shows life without filling up.
	plainInterval = 5 * time.Second
	eraseLine     = "\r\x1b[K"
)

// Steps shows one step at a time. Between steps it writes nothing, so a prompt can use the terminal.
type Steps struct {
	console *console.Console
	palette console.Palette
	live    bool
	closed  chan struct{}

	mu           sync.Mutex
	name, detail string // name is empty between steps
	started      time.Time
	shown        time.Time
}

// New returns Steps that must be closed.
func New(c *console.Console) *Steps {
	s := &Steps{console: c, palette: c.ErrPalette(), live: c.CanAnimate(), closed: make(chan struct{})}
	if s.live {
		go console.Animate(s.closed, &s.mu, s.draw)
	}
	return s
}

// Start begins a step. One that is still open has failed.
func (s *Steps) Start(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fail()
	s.name, s.detail, s.started, s.shown = termtext.Line(name), "", time.Now(), time.Now()
	if s.live {
		s.draw()
	} else {
		s.print(s.name + "...")
	}
}

// Detail says what the step is doing now.
func (s *Steps) Detail(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.detail = termtext.Line(text)
	if !s.live && s.name != "" && time.Since(s.shown) >= plainInterval {
		s.shown = time.Now()
		s.print("  " + s.detail)
	}
}

// Done ends the step. The result may be empty.
func (s *Steps) Done(result string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if result = termtext.Line(result); s.live {
		s.print(s.palette.Green("✓") + " " + s.name + s.palette.Dim(suffix(result)+s.elapsed()))
	} else {
		s.print(s.name + ": done" + suffix(result) + s.elapsed())
	}
	s.name = ""
}

// Note writes text that stays in view.
func (s *Steps) Note(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for line := range strings.SplitSeq(termtext.Lines(text), "\n") {
		s.print(line)
	}
}

// Close marks a step that is still open as failed, and leaves the cursor on a fresh line.
func (s *Steps) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fail()
	close(s.closed)
}

func (s *Steps) fail() {
	switch {
	case s.name == "":
	case s.live:
		s.print(s.palette.Red("✗") + " " + s.name)
	default:
		s.print(s.name + ": not done")
	}
	s.name = ""
}

func (s *Steps) print(line string) {
	if s.live {
		// sudo may have put the terminal in raw mode, where a newline alone does not return the cursor.
		line = eraseLine + line + "\r"
	}
	fmt.Fprintln(s.console.Err, line)
}

// draw keeps to one row, since a line that wraps cannot be erased.
func (s *Steps) draw() {
	if s.name == "" {
		return
	}
	line := []rune(console.Spinner() + " " + s.name + s.elapsed() + suffix(s.detail))
	fmt.Fprint(s.console.Err, eraseLine+string(line[:min(len(line), int(tty.Size(s.console.Err).Cols)-1)]))
}

func (s *Steps) elapsed() string {
	if elapsed := time.Since(s.started); elapsed >= time.Second {
		return " (" + elapsed.Truncate(time.Second).String() + ")"
	}
	return ""
}

func suffix(text string) string {
	if text == "" {
		return ""
	}
	return " - " + text
}
