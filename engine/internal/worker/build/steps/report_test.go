package steps

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"example.com/space/engine"
)

func TestOutputIsValidHoweverItIsCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		written := rapid.OneOf(rapid.String(), rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) })).Draw(t, "output")
		var got string
		report := &reporter{emit: func(event engine.BuildEvent) {
			if !utf8.ValidString(event.Text) {
				t.Fatalf("got the text %q", event.Text)
			}
			got += event.Text
		}}
		for chunk := range slices.Chunk([]byte(written), rapid.IntRange(1, 5).Draw(t, "size")) {
			_, _ = report.Write(chunk)
		}
		report.finished(false)
		if utf8.ValidString(written) && got != written {
			t.Fatalf("got %q", got)
		}
	})
}

func TestAFailureHasTheEndOfTheOutput(t *testing.T) {
	report := &reporter{emit: func(engine.BuildEvent) {}, step: engine.BuildStep{Line: 7}}
	_, _ = report.Write([]byte(strings.Repeat("é", failureOutputBytes) + "end"))
	failure, _ := errors.AsType[*Failure](report.failure(errors.New("why")))
	if want := strings.Repeat("é", failureOutputBytes/2-2) + "end"; failure.Output != want || failure.Message != "why" || failure.Step.Line != 7 {
		t.Errorf("got %q with %d bytes of output", failure.Message, len(failure.Output))
	}
}

func TestTransfersAreThrottled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got []int64
		report := &reporter{emit: func(event engine.BuildEvent) { got = append(got, event.Transfer.Bytes) }}
		for bytes := range int64(7) {
			report.transfer(engine.Transfer{Name: "layer", Bytes: bytes, Total: 6})
			time.Sleep(transferInterval / 4)
		}
		if !slices.Equal(got, []int64{0, 4, 6}) {
			t.Errorf("got %v", got)
		}
	})
}
