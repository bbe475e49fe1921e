package bootsnapshot

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/lib/retry"
)

const (
	readyTimeout   = 5 * time.Minute
	readyInterval  = 250 * time.Millisecond
	reportInterval = 15 * time.Second
)

// awaitReady repeats the ready command until it succeeds. Every reportInterval, it shows the output of a failed
// attempt.
func awaitReady(ctx context.Context, guest *guestapi.Client, ready engine.CreateCommand, output io.Writer) error {
	limited, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	failure := &StartupError{Reason: "the ready command did not succeed within 5 minutes"}
	var shown time.Time
	for {
		var last tail
		exit, err := guest.RunTo(limited, ready, &last)
		if err == nil && exit.Code != 0 {
			if time.Since(shown) > reportInterval {
				shown = time.Now()
				fmt.Fprintf(output, "%snot ready yet: the ready command %s\n", withLineEnd(last.String()), describeExit(exit))
			}
			failure.ExitCode, failure.Output = &exit.Code, last.String()
		}
		switch {
		case err == nil && exit.Code == 0:
			return nil
		case err == nil && exit.Message != "":
			failure.Reason = "the ready command " + describeExit(exit)
			return failure
		case err != nil && engine.CodeOf(err) != engine.CodeServiceUnavailable:
			return err
		case !retry.Sleep(limited, readyInterval):
			return cmp.Or(ctx.Err(), error(failure))
		}
	}
}

func withLineEnd(text string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + "\n"
}
