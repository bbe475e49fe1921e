package logview

import (
	"context"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"
)

var unstyled = strings.NewReplacer("\x1b[7m", "", "\x1b[7;1;4m", "", "\x1b[m", "")

func linesOf(b *Buffer) (texts []string) {
	for _, l := range b.lines {
		texts = append(texts, l.text)
	}
	return texts
}

func holding(chunks ...string) *Buffer {
	b := NewBuffer()
	w := b.Writer("")
	for _, chunk := range chunks {
		_, _ = w.Write([]byte(chunk))
	}
	return b
}

func TestOutputReadsAsOnATerminal(t *testing.T) {
	for output, want := range map[string]string{
		"a\r\n\r\nb":                            "a\n\nb",
		" 10%\r 50%\r100%\n":                    "100%",
		"a long line\rshort\x1b[K":              "short",
		"$ lss\b\x1b[K -l":                      "$ ls -l",
		"$ eho\b\b\x1b[1@c":                     "$ echo",
		"$ eccho\x1b[3D\x1b[P":                  "$ echo",
		"日本\b\b語":                               "日語",
		"日本\rx":                                 "x 本",
		"e\u0301x\by":                           "e\u0301y",
		"a\tb":                                  "a       b",
		"\x1b[1;31mred\x1b(B\x1b[m":             "red",
		"\x1b]0;title\a\x1b]52;c;eA==\x1b\\ok":  "ok",
		"\x1bP+q544e\x1b\\\x1bc\x1b[?1049hok":   "ok",
		"\x1b]never ended\nnext":                "\nnext",
		"one\x1b[5;1Htwo":                       "one\ntwo",
		"\u009b2J\u202egpj\u2066\x00\x7f\x9bok": "2Jgpj\uFFFDok",
	} {
		if got := strings.Join(linesOf(holding(output)), "\n"); got != want {
			t.Errorf("%q reads %q, want %q", output, got, want)
		}
	}
}

func TestStreamsKeepToTheirOwnLines(t *testing.T) {
	b := NewBuffer()
	one, two := b.Writer("1 "), b.Writer("2\x1b ")
	_, _ = one.Write([]byte("hal"))
	_, _ = two.Write([]byte("other\n"))
	_, _ = one.Write([]byte("f\n"))
	if got := linesOf(b); !slices.Equal(got, []string{"1 half", "2 other"}) {
		t.Errorf("got %q", got)
	}
}

func TestTheBufferIsBounded(t *testing.T) {
	for name, output := range map[string]string{
		"short lines":        strings.Repeat("x\n", 2*maxLines),
		"a line without end": strings.Repeat("x", maxBytes+maxBytes/4),
		"accents":            "x" + strings.Repeat("\u0301", 3*maxColumns),
		"insertions":         "x\r" + strings.Repeat("\x1b[4000@y", 9),
	} {
		b, size := holding(output), 0
		for _, text := range linesOf(b) {
			if size += len(text); len(text) > maxColumns {
				t.Fatalf("%s: a line has %d bytes", name, len(text))
			}
		}
		if size == 0 || size > maxBytes || size != b.bytes || len(b.lines) > maxLines {
			t.Errorf("%s: %d lines hold %d bytes, counted as %d", name, len(b.lines), size, b.bytes)
		}
	}
}

func TestAFloodAsksForTwentyRepaintsASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBuffer()
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		go func() {
			for range 1000 {
				b.Notef("", "line")
				time.Sleep(time.Millisecond)
			}
		}()
		repaints := 0
		for b.Wait(ctx) {
			repaints++
		}
		if repaints < 20 || repaints > 21 {
			t.Errorf("a second's flood and nine of silence made %d repaints", repaints)
		}
	})
}

func TestAnyOutputStaysTextHoweverItIsCut(t *testing.T) {
	piece := rapid.OneOf(rapid.SampledFrom([]string{
		"\x1b", "\x1b[", "\x1b]", "\x1bP", "\x1b\\", "\a", "\r", "\n", "\b", "\t", "2", ";", "?", "m", "K", "P", "@", "C", "D", "H",
		"\u009b", "\x9b", "\xe6\x97", "\u202e", "\u2066", "\u2028", "\u200d", "\ufe0f", "\u0301", "日", "👍", "🏽", "🇩", "word ",
	}), rapid.StringN(0, 3, -1), rapid.Map(rapid.Byte(), func(b byte) string { return string([]byte{b}) }))
	rapid.Check(t, func(t *rapid.T) {
		output := strings.Join(rapid.SliceOfN(piece, 0, 200).Draw(t, "output"), "")
		var chunks []string
		for chunk := range slices.Chunk([]byte(output), rapid.IntRange(1, 7).Draw(t, "chunk")) {
			chunks = append(chunks, string(chunk))
		}
		b := holding(chunks...)
		if got, whole := linesOf(b), linesOf(holding(output)); !slices.Equal(got, whole) {
			t.Fatalf("in chunks it reads %q, and whole %q", got, whole)
		}
		v, width, height := NewView(b), rapid.IntRange(1, 30).Draw(t, "width"), rapid.IntRange(1, 9).Draw(t, "height")
		v.Resize(width, height)
		v.Wrap(rapid.Bool().Draw(t, "wrap"))
		v.Search(piece.Draw(t, "search"))
		for _, move := range rapid.SliceOfN(rapid.IntRange(-9, 9), 1, 5).Draw(t, "moves") {
			rows := v.Render()
			for _, row := range rows {
				row = unstyled.Replace(row)
				acts := strings.ContainsFunc(row, func(r rune) bool { return unicode.In(r, unicode.C, unicode.Zl, unicode.Zp) })
				if acts || !utf8.ValidString(row) || ansi.StringWidth(row) > width || len(rows) != height {
					t.Fatalf("%q, among %d rows, is not text of %d columns", row, len(rows), width)
				}
			}
			v.Scroll(move)
			v.Pan(move)
			if move%3 == 0 {
				v.Next(move < 0)
			}
		}
	})
}
