package dataplane

import (
	"encoding/json"
	"net/http"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
)

const (
	linesType      = "application/jsonl"
	watchKeepAlive = 15 * time.Second
)

func (c fileCall) watch() error {
	recursive, err := watchBelowParam.boolean(c.r, false)
	if err != nil {
		return err
	}
	events, err := c.guest.Watch(c.ctx, c.target, guestapi.WatchOptions{Recursive: recursive})
	if err != nil {
		return err
	}
	defer events.Close()
	changes, ended := make(chan engine.FileEvent), make(chan error, 1)
	go func() {
		for {
			event, err := events.Next()
			if err != nil {
				ended <- err
				return
			}
			select {
			case changes <- event.FileEvent:
			case <-c.ctx.Done():
			}
		}
	}()
	c.w.Header().Set("Content-Type", linesType)
	c.w.Header().Set("X-Accel-Buffering", "no")
	lines, flusher := json.NewEncoder(c.w), http.NewResponseController(c.w)
	// The flush finds a cut connection for each write.
	for flusher.Flush() == nil {
		select {
		case change := <-changes:
			_ = lines.Encode(change)
		case <-time.After(watchKeepAlive):
			_, _ = c.w.Write([]byte("\n"))
		case err := <-ended:
			_ = lines.Encode(errorBody(engine.AsError(err)))
			return nil
		}
	}
	return nil
}
