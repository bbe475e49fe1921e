package builds

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"example.com/space/engine"
)

func TestEntriesOnlyGrowHoweverOutputIsCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		chunks := rapid.SliceOf(rapid.StringMatching(`[ab\r\n]{0,5}`)).Draw(t, "chunks")
		j, at := journal{outline: outline{{Line: 1, Step: baseStep}, {Line: 3, Step: "1", Title: "RUN x"}}}, &engine.BuildStep{Line: 3}
		j.add(engine.BuildEvent{Type: engine.BuildStepStarted, Step: at})
		for _, chunk := range chunks {
			before := slices.Clone(j.entries)
			if j.add(engine.BuildEvent{Type: engine.BuildOutput, Step: at, Text: chunk}); !slices.Equal(before, j.entries[:len(before)]) {
				t.Fatalf("%v became %v", before, j.entries)
			}
		}
		j.add(engine.BuildEvent{Type: engine.BuildEnded})
		want := append([]string{"[1/1] RUN x"}, strings.Fields(strings.Join(chunks, ""))...)
		if !slices.EqualFunc(j.entries, want, func(entry logEntry, line string) bool { return entry.Message == line && entry.Step == "1" }) {
			t.Fatalf("got %v, want %q", j.entries, want)
		}
	})
}

func TestAFloodOfShortLinesIsCutWithAWarning(t *testing.T) {
	var j journal
	j.add(engine.BuildEvent{Type: engine.BuildOutput, Text: strings.Repeat("y\n", 2*maxLines)})
	j.add(engine.BuildEvent{Type: engine.BuildNotice, Text: "later"})
	if len(j.entries) != maxLines+1 || j.entries[maxLines-1].Level != levelWarn || j.entries[maxLines].Message != "later" {
		t.Errorf("got %d entries, ending in %v", len(j.entries), j.entries[len(j.entries)-2:])
	}
}
