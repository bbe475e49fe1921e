package jail

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// Usage is the CPU time and memory that a VMM uses.
type Usage struct {
	CPU time.Duration
	// MemoryBytes is anonymous memory. The page cache is left out: it is shared, and charged to whoever read it first.
	MemoryBytes int64
}

// Usage reads the cgroup's counters.
func (c Cgroup) Usage() (Usage, error) {
	cpu, err := c.cpuTime()
	if err != nil {
		return Usage{}, err
	}
	h, err := c.parent.controlling("memory")
	if err != nil {
		return Usage{}, err
	}
	key := "rss"
	if h.unified {
		key = "anon"
	}
	memory, err := readCounter(filepath.Join(c.dir(h), "memory.stat"), key+" ")
	return Usage{CPU: cpu, MemoryBytes: memory}, err
}

func (c Cgroup) cpuTime() (time.Duration, error) {
	if h, err := c.parent.controlling("cpu"); err == nil && h.unified {
		micros, err := readCounter(filepath.Join(c.dir(h), "cpu.stat"), "usage_usec ")
		return time.Duration(micros) * time.Microsecond, err
	}
	h, err := c.parent.controlling(legacyAccounting)
	if err != nil {
		return 0, err
	}
	nanos, err := readCounter(filepath.Join(c.dir(h), "cpuacct.usage"), "")
	return time.Duration(nanos), err
}

// readCounter returns the number on the first line that starts with prefix.
func readCounter(path, prefix string) (int64, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	for line := range strings.Lines(string(text)) {
		if number, found := strings.CutPrefix(line, prefix); found {
			return strconv.ParseInt(strings.TrimSpace(number), 10, 64)
		}
	}
	return 0, fmt.Errorf("%s has no counter %q", path, prefix)
}
