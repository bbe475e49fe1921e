package tty

import (
	"bytes"
	"io"
	"regexp"
	"sync"

	"github.com/charmbracelet/x/ansi"
)

const (
	leaveAlternateScreen = "\x1b[?1049l"

	resetModes = "\x1b[?2026l" + // synchronized output
		"\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l\x1b[?1015l\x1b[?1004l" + // mouse and focus reports
		"\x1b[?9l\x1b[?1005l\x1b[?1016l" + // rarer mouse reports
		"\x1b[4l\x1b[20l\x1b[?5l\x0f" + // inserting, new-line mode, reverse video, shifted characters
		"\x1b[?2004l" + // bracketed paste
		"\x1b[?1l\x1b>\x1b[<u\x1b[>4m" + // application and extended keys
		"\x1b7\x1b[r\x1b8" + // scrolling region, keeping the cursor's place
		"\x1b[?7h\x1b(B\x1b[0m\x1b[?25h" // wrapping, character set, colours, visible cursor
)

// Screen passes a program's output to a terminal, and can undo the modes that the program left on.
type Screen struct {
	mu        sync.Mutex
	to        io.Writer
	recent    []byte // the end of the output, where a sequence may have been cut
	escapes   bool   // the output has had an escape sequence
	alternate bool
	reset     bool
}

// NewScreen returns a Screen that writes to to.
func NewScreen(to io.Writer) *Screen { return &Screen{to: to} }

func (s *Screen) Write(output []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.reset {
		return len(output), nil
	}
	s.watch(output)
	return s.to.Write(output)
}

// watch follows the alternate screen, because leaving it when it is not in use moves the cursor.
func (s *Screen) watch(output []byte) {
	s.recent = append(s.recent, output...)
	s.escapes = s.escapes || bytes.IndexByte(output, 0x1b) >= 0
	latest := -1
	for _, mode := range []string{"\x1b[?1049", "\x1b[?1047", "\x1b[?47"} {
		for _, change := range []string{"h", "l"} {
			if at := bytes.LastIndex(s.recent, []byte(mode+change)); at > latest {
				latest, s.alternate = at, change == "h"
			}
		}
	}
	s.recent = append(s.recent[:0], s.recent[max(0, len(s.recent)-len(leaveAlternateScreen)):]...)
}

// Overlay draws safe text over the top line, until the program draws there. It leaves the cursor where it was.
func (s *Screen) Overlay(text string, columns int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.reset {
		_, _ = io.WriteString(s.to, "\x1b7\x1b[H\x1b[0;7m"+ansi.Truncate(text, columns-1, "…")+"\x1b[0m\x1b[K\x1b8")
	}
}

// IsAlternate reports whether a full-screen program has the terminal.
func (s *Screen) IsAlternate() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.alternate
}

// Reset leaves the terminal fit for a shell's prompt, on a new line. Later output is dropped.
func (s *Screen) Reset() {
	s.mu.Lock()
	defer s.mu.Unlock()
	var sequence string
	if s.alternate {
		sequence += leaveAlternateScreen
	}
	if s.escapes {
		sequence += resetModes
	}
	if len(s.recent) > 0 && !bytes.HasSuffix(s.recent, []byte("\n")) {
		sequence += "\r\n"
	}
	s.reset, s.alternate, s.escapes, s.recent = true, false, false, nil
	_, _ = io.WriteString(s.to, sequence) // fails only if the terminal is gone
}

// WithoutQueries removes from old output the sequences that a terminal answers or acts on at once.
// Replayed, their answers would reach the program as if they had been typed.
func WithoutQueries(output []byte) []byte {
	if bytes.IndexByte(output, 0x1b) < 0 {
		return output
	}
	return queries().ReplaceAll(output, nil)
}

var queries = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\x1b\[(?:[>=]?0?c|\??\d+n|>0?q|\?u|\?4m|\??\d+\$p|(?:1[1345689]|2[01])t)` + // identity, cursor, modes, size
		`|\x1b\](?:[\d;]+\?|52;[^\a\x1b]*)(?:\a|\x1b\\)` + // colours, clipboard
		`|\x1bP[+$]q[^\x1b]*\x1b\\`) // capabilities, settings
})
