package image

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"example.com/space/engine/lib/retry"
)

const (
	maxAttempts = 4
	firstPause  = time.Second
	// longestPause bounds Retry-After. A registry that asks for more gets no further request.
	longestPause = time.Minute
)

// busyError is an HTTP status that is worth retrying.
type busyError struct {
	status int
	wait   time.Duration
}

func (e *busyError) Error() string { return fmt.Sprintf("%d %s", e.status, http.StatusText(e.status)) }

func asBusy(reply *http.Response) *busyError {
	switch reply.StatusCode {
	case http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusInternalServerError, http.StatusBadGateway,
		http.StatusServiceUnavailable, http.StatusGatewayTimeout:
	default:
		return nil
	}
	busy, after := &busyError{status: reply.StatusCode}, reply.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(after, 10, 31); err == nil {
		busy.wait = time.Duration(seconds) * time.Second
	} else if date, err := http.ParseTime(after); err == nil {
		busy.wait = time.Until(date)
	}
	return busy
}

// withRetries does not count the attempts that add to received.
func withRetries(ctx context.Context, received *atomic.Int64, attempt func() error) error {
	backoff := retry.Backoff{First: firstPause, Max: longestPause}
	for n := 1; ; n++ {
		before := received.Load()
		err := attempt()
		if received.Load() > before {
			n, backoff = 0, retry.Backoff{First: firstPause / 10, Max: longestPause}
		}
		pause := backoff.Next()
		busy, isBusy := errors.AsType[*busyError](err)
		if isBusy {
			pause = max(pause, busy.wait)
		}
		if !isBusy && !wasInterrupted(err) || n == maxAttempts || pause > longestPause {
			return err
		}
		if !retry.Sleep(ctx, pause) {
			return ctx.Err()
		}
	}
}

// wasInterrupted reports whether a transfer broke off. A failed dial is not worth retrying.
func wasInterrupted(err error) bool {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return lookup.IsTemporary
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "dial" {
		return false
	}
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) ||
		errors.Is(err, os.ErrDeadlineExceeded)
}
