package dataplane

import (
	"encoding/json"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/internal/httpserve"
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
	stream := httpserve.NewStream(c.w, linesType)
	defer stream.KeepAlive(watchKeepAlive, []byte("\n"))()
	lines := json.NewEncoder(stream)
	// The empty write sends the headers, which tell the client that the watch has begun.
	for _, err = stream.Write(nil); err == nil; {
		event, failure := events.Next()
		if failure != nil {
			_ = lines.Encode(errorBody(engine.AsError(failure)))
			break
		}
		err = lines.Encode(event.FileEvent)
	}
	return nil
}
