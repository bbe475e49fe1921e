package tty

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"
)

func TestDetachFilterPassesAllBeforeTheKeys(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		reads := rapid.SliceOf(rapid.StringMatching(`[a\x10\x11\x1b]{0,4}`)).Draw(t, "reads")
		want, _, wantDetached := strings.Cut(strings.Join(reads, ""), "\x10\x11")
		var got []byte
		var filter DetachFilter
		var detached bool
		for i := 0; i < len(reads) && !detached; i++ {
			pass, stop := filter.scan([]byte(reads[i]))
			got, detached = append(got, pass...), errors.Is(stop, ErrDetached)
		}
		if got = append(got, filter.held...); string(got) != want || detached != wantDetached {
			t.Fatalf("got %q, %v; want %q, %v", got, detached, want, wantDetached)
		}
	})
}

func TestLoneCtrlPArrivesAndASlowCtrlQStillDetaches(t *testing.T) {
	for _, keys := range [][2]string{{"\x10", "\x11"}, {"\x1b[112;5u", "\x1b[113;5u"}} {
		synctest.Test(t, func(t *testing.T) {
			var got bytes.Buffer
			filter := NewDetachFilter(&got)
			if _, err := filter.Write([]byte(keys[0])); err != nil {
				t.Fatal(err)
			}
			time.Sleep(holdTime)
			synctest.Wait()
			if _, err := filter.Write([]byte(keys[1])); !errors.Is(err, ErrDetached) || got.String() != keys[0] {
				t.Fatalf("got %q, %v", got.String(), err)
			}
		})
	}
}

func TestResetLeavesTheAlternateScreenOnlyIfItIsInUse(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const enter = "\x1b[?1049h"
		output := "\x1b[?25l" + strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{enter, leaveAlternateScreen, "text"}), 1, 6).Draw(t, "output"), "")
		var shown bytes.Buffer
		screen := NewScreen(&shown)
		for rest := output; rest != ""; {
			size := rapid.IntRange(1, len(rest)).Draw(t, "size")
			_, _ = screen.Write([]byte(rest[:size]))
			rest = rest[size:]
		}
		screen.Reset()
		_, _ = screen.Write([]byte("late"))
		want := output + resetModes + "\r\n"
		if strings.LastIndex(output, enter) > strings.LastIndex(output, leaveAlternateScreen) {
			want = output + leaveAlternateScreen + resetModes + "\r\n"
		}
		if shown.String() != want {
			t.Fatalf("got %q, want %q", shown.String(), want)
		}
	})
}

func TestWithoutQueries(t *testing.T) {
	const drawing = "\x1b[1;31mred\xff\x1b[?1049h\x1b[2J\x1b]0;title?\a"
	const queries = "\x1b[6n\x1b[c\x1b[>c\x1b]11;?\a\x1b]4;1;?\x1b\\\x1b[?2026$p\x1bP+q544e\x1b\\\x1b]52;c;aGk=\a"
	if got := WithoutQueries([]byte(drawing + queries + drawing)); string(got) != drawing+drawing {
		t.Fatalf("got %q", got)
	}
}
