package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/client"
	"example.com/space/engine/lib/termtext"
)

const (
	reportedLogLines = 300
	// reportTimeout bounds each part, since a report is wanted most when something hangs.
	reportTimeout = 15 * time.Second
)

// BugReport returns this host's facts and checks, and the engine's versions, health and recent log. It has no token or
// password, and nothing from inside a sandbox but what the engine logged. A part that cannot be had says why.
func (h Home) BugReport(ctx context.Context, checks Report) string {
	var text strings.Builder
	section := func(title string, write func(context.Context) error) {
		ctx, cancel := context.WithTimeout(ctx, reportTimeout)
		defer cancel()
		fmt.Fprintf(&text, "\n## %s\n\n", title)
		if err := write(ctx); err != nil {
			fmt.Fprintln(&text, "Not available:", err)
		}
	}
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	fmt.Fprintf(&text, "# space %s, at %s\n", engine.Version(), time.Now().UTC().Format(time.RFC3339))
	section("Checks", func(context.Context) error { return encoder.Encode(checks) })
	for _, file := range []string{"/etc/os-release", "/proc/version", "/proc/cpuinfo", "/proc/meminfo", "/proc/swaps", "/proc/self/cgroup"} {
		section(file, func(context.Context) error {
			content, err := os.ReadFile(file)
			firstPart, _, _ := strings.Cut(string(content), "\n\n") // one CPU will do
			fmt.Fprintln(&text, strings.TrimSpace(firstPart))
			return err
		})
	}
	record, recordErr := h.files.Load()
	section("Installation", func(context.Context) error {
		if recordErr != nil {
			return recordErr
		}
		return encoder.Encode(record)
	})
	section("Components", func(ctx context.Context) error {
		components, err := h.Components(ctx)
		if err != nil {
			return err
		}
		return encoder.Encode(components)
	})
	section("Status", func(ctx context.Context) error {
		status, err := h.status(ctx)
		if err != nil {
			return err
		}
		return encoder.Encode(status)
	})
	section("The engine's log", func(ctx context.Context) error { return h.EngineLogs(ctx, false, reportedLogLines, &text) })
	return termtext.Lines(redact(text.String(), record.Token))
}

func (h Home) status(ctx context.Context) (engine.Status, error) {
	connection, err := h.Connection()
	if err != nil {
		return engine.Status{}, err
	}
	api, err := client.New(connection)
	if err != nil {
		return engine.Status{}, err
	}
	return api.Status(ctx)
}

// redact removes the home's token, and the parts of URLs and headers that may hold a credential.
func redact(text, token string) string {
	if token != "" {
		text = strings.ReplaceAll(text, token, "REDACTED")
	}
	text = regexp.MustCompile(`://[^/\s"]+@`).ReplaceAllString(text, "://REDACTED@")
	return regexp.MustCompile(`(://[^\s"?]*\?|\b(?:Bearer|Basic) )[^\s"\\]+`).ReplaceAllString(text, "${1}REDACTED")
}
