package local

import (
	"testing"

	"example.com/space/cluster/internal/home"
	"example.com/space/engine"
)

func TestChooseMemoryBudget(t *testing.T) {
	const refused = -1
	record := home.Record{MemoryBudgetMiB: 700}
	for asked, want := range map[string]int{"": 700, "auto": 0, "1.5GiB\r": 1536, "512 mib": 512, "2048": refused,
		"-4GiB": refused, "lots": refused} {
		t.Setenv(memoryBudgetEnv, asked)
		if got, err := chooseMemoryBudget(record); (err != nil) != (want == refused) || err == nil && got != want {
			t.Errorf("%q: got %d, %v, want %d", asked, got, err, want)
		}
	}
	t.Setenv(memoryBudgetEnv, "4GiB")
	if CheckMemoryBudget(engine.ModeKind) == nil {
		t.Error("a cluster took a budget that it does not apply")
	}
}
