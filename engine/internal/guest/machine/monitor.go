package machine

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"
)

// calmMonitor lets the timers of the Go runtime's monitor thread run late. While the agent works, that thread wakes every
// 20 µs, and each time takes the CPU from the command: about 80 timer interrupts for one `true`.
func calmMonitor() error {
	const slack = 5 * time.Millisecond
	entries, err := os.ReadDir("/proc/1/task")
	if err != nil {
		return err
	}
	var threads []int
	for _, entry := range entries {
		if id, err := strconv.Atoi(entry.Name()); err == nil && id != 1 {
			threads = append(threads, id)
		}
	}
	if len(threads) == 0 {
		return errors.New("the agent has only one thread")
	}
	// The monitor is the first thread that the runtime starts.
	return os.WriteFile(fmt.Sprintf("/proc/%d/timerslack_ns", slices.Min(threads)), strconv.AppendInt(nil, slack.Nanoseconds(), 10), 0)
}
