package sandboxes

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/edge"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/internal/service"
)

const defaultLogLimit = 1000

type logEntry struct {
	Timestamp time.Time         `json:"timestamp"`
	Level     string            `json:"level"`
	Message   string            `json:"message"`
	Fields    map[string]string `json:"fields"`
}

func newEntry(at time.Time, logger, format string, args ...any) logEntry {
	message := guestapi.Printable(fmt.Sprintf(format, args...))
	return logEntry{Timestamp: at, Level: "info", Message: message, Fields: map[string]string{"logger": logger}}
}

// logLine is an entry in the older form, which the CLI reads.
type logLine struct {
	Timestamp time.Time `json:"timestamp"`
	Line      string    `json:"line"`
}

func (e logEntry) line() logLine {
	text, _ := json.Marshal(map[string]string{"level": e.Level, "logger": e.Fields["logger"], "message": e.Message}) // Strings cannot fail.
	return logLine{Timestamp: e.Timestamp, Line: string(text)}
}

func (s server) logs(c *edge.Call, b sandbox) error {
	start, startErr := number(c.R.URL.Query(), "start", 0)
	limit, limitErr := number(c.R.URL.Query(), "limit", defaultLogLimit)
	if err := cmp.Or(startErr, limitErr); err != nil {
		return err
	}
	entries, err := s.history(c, b)
	if err != nil {
		return err
	}
	entries = slices.DeleteFunc(entries, func(e logEntry) bool { return e.Timestamp.UnixMilli() < start })
	slices.SortStableFunc(entries, func(a, b logEntry) int { return a.Timestamp.Compare(b.Timestamp) })
	entries = entries[:min(limit, int64(len(entries)))]
	lines := make([]logLine, len(entries))
	for i, entry := range entries {
		lines[i] = entry.line()
	}
	return c.Reply(http.StatusOK, struct {
		Logs    []logLine  `json:"logs"`
		Entries []logEntry `json:"logEntries"`
	}{lines, entries})
}

// history is what the engine keeps of a sandbox with a time. Only a running one is asked for more than its creation.
func (s server) history(c *edge.Call, b sandbox) ([]logEntry, error) {
	entries := []logEntry{newEntry(b.CreatedAt, "sandbox", "created from %s", b.template())}
	if b.State != engine.StateRunning {
		return entries, nil
	}
	processes, err := service.All(c, c.Caller,
		func(ctx context.Context, caller service.Caller, page service.Page) (engine.Page[engine.Process], error) {
			return s.Processes.List(ctx, caller, page, b.ID, true)
		})
	if err != nil {
		return nil, err
	}
	for _, p := range processes {
		entries = append(entries, newEntry(p.CreatedAt, "process", "started %s: %s", p.ID, strings.Join(p.Command, " ")))
		if p.EndedAt != nil && p.ExitCode != nil {
			entries = append(entries, newEntry(*p.EndedAt, "process", "%s ended with exit code %d", p.ID, *p.ExitCode))
		}
	}
	log, err := s.Networks.OpenLog(c, c.Caller, b.ID, false)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	for lines := json.NewDecoder(log); ; {
		var d engine.NetworkDecision
		if err := lines.Decode(&d); errors.Is(err, io.EOF) {
			return entries, nil
		} else if err != nil {
			return nil, err
		}
		entry := newEntry(d.Time, "network", "%s %s:%d%s, by %s", d.Action, d.Host, d.Port, d.Path, d.Reason)
		if d.Action == engine.NetworkDeny {
			entry.Level = "warn"
		}
		entries = append(entries, entry)
	}
}
