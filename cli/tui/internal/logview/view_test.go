package logview

import (
	"fmt"
	"io"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"example.com/space/cli/tui/internal/ui"
)

// shows takes a match as (match), and the current one as [match].
func shows(t *testing.T, v *View, want ...string) {
	t.Helper()
	got := strings.Join(v.Render(), "\n")
	got = regexp.MustCompile("\x1b\\[7m(.*?)\x1b\\[m").ReplaceAllString(got, "($1)")
	got = regexp.MustCompile("\x1b\\[7;1;4m(.*?)\x1b\\[m").ReplaceAllString(got, "[$1]")
	if got != strings.Join(want, "\n") {
		t.Fatalf("shows %q, want %q", strings.Split(got, "\n"), want)
	}
}

func count(w io.Writer, from, to int) {
	for n := from; n <= to; n++ {
		fmt.Fprintln(w, n)
	}
}

func TestScrollbackStaysPutWhileLinesArriveAndAreDropped(t *testing.T) {
	b := NewBuffer()
	w, v := b.Writer(""), NewView(b)
	v.Resize(10, 2)
	count(w, 1, 10)
	shows(t, v, "9", "10")
	v.Scroll(-3)
	count(w, 11, 20)
	shows(t, v, "6", "7")
	count(w, 21, 30_000)
	shows(t, v, "6", "7")
	v.Scroll(13)
	shows(t, v, "19", "20")
	v.Scroll(1)
	shows(t, v, "29999", "30000")
	v.Scroll(-1 << 30)
	shows(t, v, "10001", "10002")
}

func TestWideCharactersWrapAndPanByColumns(t *testing.T) {
	v := NewView(holding("a日本語です\nb\n"))
	v.Resize(4, 3)
	shows(t, v, "本語", "です", "b")
	v.Scroll(-1)
	shows(t, v, "a日", "本語", "です")
	v.Wrap(false)
	shows(t, v, "a日", "b", "")
	v.Pan(2)
	shows(t, v, " 本", "", "")
	v.Pan(99)
	shows(t, v, "です", "", "")
}

func TestSearchGoesRoundTheMatches(t *testing.T) {
	v := NewView(holding("A.b a.b\n1\n2\naxb\n12345678a.b\n"))
	v.Resize(9, 2)
	v.Search("a.b")
	shows(t, v, "12345678(a)", "(.b)")
	v.Next(true)
	shows(t, v, "12345678[a]", "[.b]")
	v.Next(true)
	shows(t, v, "(A.b) [a.b]", "1")
	v.Next(true)
	shows(t, v, "[A.b] (a.b)", "1")
	v.Wrap(false)
	v.Next(true)
	shows(t, v, "", "5678[a.b]")
	if v.Search("A.B"); v.Next(false) {
		t.Error("a search with capitals ignored case")
	}
}

// BenchmarkFrame takes in a twentieth of a second of 10,000 lines a second, and renders 200 by 60 with a search.
func TestWrappedRowsStayOutOfTheLabelsColumn(t *testing.T) {
	buffer := NewBuffer()
	_, _ = fmt.Fprintln(buffer.Writer("7 │ "), "abcdefghijklmn")
	v := NewView(buffer)
	v.Resize(10, 3)
	shows(t, v, noteStyle.Render("7 │ ")+"abcdef", "    ghijkl", "    mn")
}

func BenchmarkFrame(b *testing.B) {
	var arriving []byte
	for n := range 500 {
		arriving = fmt.Appendf(arriving, "\x1b[32mINFO\x1b[0m request %d 日本語 %s\r\n", n, strings.Repeat("lorem ipsum ", n%25))
	}
	buffer := NewBuffer()
	w, v := buffer.Writer("  214 │ "), NewView(buffer)
	v.Resize(196, 58)
	v.Search("request")
	for range 2 * maxLines / 500 {
		_, _ = w.Write(arriving)
	}
	for b.Loop() {
		_, _ = w.Write(arriving)
		ui.Block(ui.Box("Logs", "", v.Render(), 200, 60), 200, 60)
	}
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.HeapAlloc)/(1<<20), "MiB-held")
	runtime.KeepAlive(v)
}
