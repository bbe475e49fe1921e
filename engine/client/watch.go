package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"time"

	"example.com/space/engine"
)

const (
	maxChangeBytes = 16 << 20
	// silenceLimit is when a connection counts as dead though nobody closed it.
	silenceLimit = 3 * engine.KeepAliveInterval
)

// WatchOptions says what a stream holds besides changes.
type WatchOptions struct {
	// Initial asks for the current state of all objects, before engine.ChangeSynced.
	Initial bool
	// Stats is the interval between samples. Zero asks for none.
	Stats time.Duration
}

// Watch yields the organization's changes. It always ends with an error: that of ctx, the engine's refusal,
// or ErrUnreachable once the connection is lost. The caller reconnects.
func (c *Client) Watch(ctx context.Context, options WatchOptions) iter.Seq2[engine.Change, error] {
	return func(yield func(engine.Change, error) bool) {
		if err := c.watch(ctx, options, func(change engine.Change) bool { return yield(change, nil) }); err != nil {
			yield(engine.Change{}, err)
		}
	}
}

func (c *Client) watch(ctx context.Context, options WatchOptions, more func(engine.Change) bool) error {
	r := c.api(http.MethodGet, "/v1/events")
	if options.Initial {
		r.query.Set("initial", "true")
	}
	if options.Stats != 0 {
		r.query.Set("stats", options.Stats.String())
	}
	connection, hangUp := context.WithCancel(ctx)
	defer hangUp()
	silence := time.AfterFunc(silenceLimit, hangUp)
	defer silence.Stop()
	lost := func(err error) error {
		switch {
		case connection.Err() != nil:
			return unreachable(ctx, fmt.Errorf("it has sent nothing for %s", silenceLimit))
		case errors.Is(err, io.EOF):
			return unreachable(ctx, errors.New("it closed the stream"))
		}
		return unreachable(ctx, err)
	}
	events, err := c.openServerSent(connection, r, maxChangeBytes)
	if errors.Is(err, context.Canceled) {
		return lost(err)
	} else if err != nil {
		return err
	}
	defer events.close()
	for {
		silence.Reset(silenceLimit)
		data, err := events.next()
		silence.Stop() // A slow caller is not a silent engine.
		if err != nil {
			return lost(err)
		}
		if len(data) == 0 {
			continue
		}
		var event struct {
			engine.Change
			Error *engine.Error `json:"error"`
		}
		if err := json.Unmarshal(data, &event); err != nil {
			return lost(fmt.Errorf("an event is malformed: %w", err))
		}
		if event.Error != nil {
			return event.Error
		}
		if !more(event.Change) {
			return nil
		}
	}
}

// Stats samples the organization's sandboxes that have a VM. It wakes none.
func (c *Client) Stats(ctx context.Context) ([]engine.SandboxStats, error) {
	page, err := fetch[engine.Page[engine.SandboxStats]](ctx, c, c.api(http.MethodGet, "/v1/stats"))
	return page.Data, err
}
