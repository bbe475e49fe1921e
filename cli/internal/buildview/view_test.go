package buildview

import (
	"strings"
	"testing"
	"time"
	"unicode"

	"pgregory.net/rapid"

	"example.com/space/engine"
)

func TestLinesJoinPiecesAndDropRedraws(t *testing.T) {
	var shown strings.Builder
	view, step := Lines(&shown), &engine.BuildStep{Number: 2, Total: 3, Stage: "web", Instruction: "RUN  <<END\nmake\nEND"}
	view.Show(engine.BuildEvent{Type: engine.BuildStepStarted, Step: step, Time: time.Unix(1, 0)})
	for _, piece := range []string{"\x1b[3", "1mred\x1b[0m\r", "\n10%\r100%\nbell\a"} {
		view.Show(engine.BuildEvent{Type: engine.BuildOutput, Text: piece})
	}
	view.Show(engine.BuildEvent{Type: engine.BuildStepFinished, Step: step, Time: time.Unix(3, 0)})
	view.Close()
	if want := "[web 2/3] RUN <<END ...\n  red\n  100%\n  bell\\a\n[web 2/3] done in 2.0s\n"; shown.String() != want {
		t.Errorf("got %q, want %q", shown.String(), want)
	}
}

func TestAFrameFitsTheScreenAndHoldsOnlyText(t *testing.T) {
	text := rapid.StringOf(rapid.SampledFrom([]rune("ab 界\n\r\t\x1b[2J\a\u009b\u202e")))
	rapid.Check(t, func(t *rapid.T) {
		size := engine.TerminalSize{Cols: rapid.Uint16Range(1, 90).Draw(t, "cols"), Rows: rapid.Uint16Range(1, 12).Draw(t, "rows")}
		l := &live{size: func() engine.TerminalSize { return size }}
		l.Show(engine.BuildEvent{Type: engine.BuildStepStarted, Time: time.Now(), Step: &engine.BuildStep{Stage: text.Draw(t, "stage"), Instruction: text.Draw(t, "step")}})
		for _, piece := range rapid.SliceOf(text).Draw(t, "pieces") {
			l.Show(engine.BuildEvent{Type: engine.BuildOutput, Text: piece})
			l.Show(engine.BuildEvent{Type: engine.BuildTransfer, Transfer: &engine.Transfer{Name: piece, Bytes: rapid.Int64().Draw(t, "bytes"), Total: rapid.Int64().Draw(t, "total")}})
		}
		frame := l.frame()
		if len(frame) >= int(size.Rows) {
			t.Fatalf("%d rows", len(frame))
		}
		for _, row := range frame {
			if columns := len([]rune(row)) + strings.Count(row, "界"); columns >= int(size.Cols) || strings.ContainsFunc(row, func(r rune) bool { return !unicode.IsGraphic(r) }) {
				t.Fatalf("the row %q takes %d columns", row, columns)
			}
		}
	})
}

func TestAnUnnamedStageIsShownAsInDocker(t *testing.T) {
	for stage, want := range map[string]string{"": "[7/15]", "1": "[stage-1 7/15]", "web2": "[web2 7/15]"} {
		if got := counter(engine.BuildStep{Stage: stage, Number: 7, Total: 15}); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
