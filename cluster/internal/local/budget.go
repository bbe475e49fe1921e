package local

import (
	"fmt"
	"math"
	"os"
	"strings"

	"github.com/dustin/go-humanize"

	"example.com/space/cluster/internal/home"
	"example.com/space/engine"
)

const (
	memoryBudgetEnv      = "SPACE_MEMORY_BUDGET"
	leastMemoryBudgetMiB = 512
)

func askedMemoryBudget() string { return strings.TrimSpace(os.Getenv(memoryBudgetEnv)) }

// CheckMemoryBudget refuses a budget that the mode would not apply.
func CheckMemoryBudget(mode engine.Mode) error {
	if asked := askedMemoryBudget(); mode != engine.ModeDirect && asked != "" && asked != "auto" {
		return fmt.Errorf("%s is for direct mode, since a cluster's workers use their nodes' memory as the limit: "+
			"unset it, or run `space up --mode direct`", memoryBudgetEnv)
	}
	return nil
}

// chooseMemoryBudget returns zero for the engine's default. If the variable is unset, the earlier choice stays.
func chooseMemoryBudget(record home.Record) (mib int, err error) {
	asked := askedMemoryBudget()
	switch asked {
	case "":
		return record.MemoryBudgetMiB, nil
	case "auto":
		return 0, nil
	}
	bytes, err := humanize.ParseBytes(asked)
	if err != nil || bytes>>20 < leastMemoryBudgetMiB {
		return 0, fmt.Errorf("%s is %q: set it to a size of at least %d MiB, such as 4GiB, or to auto", memoryBudgetEnv, asked,
			leastMemoryBudgetMiB)
	}
	return int(min(bytes>>20, math.MaxInt32)), nil
}
