package client

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"

	"example.com/space/engine"
	"example.com/space/engine/internal/sessionwire"
)

// stream is a link over server-sent events, which are all that an older engine sends.
type stream struct {
	ctx    context.Context
	events *serverSent
}

func (d *dialer) openStream(ctx context.Context) (link, error) {
	r := d.client.dataPlane(http.MethodGet, d.command.Attach.EventsURL, d.command.Attach.Token)
	if d.after > 0 {
		r.header.Set("Last-Event-ID", strconv.FormatUint(uint64(d.after), 10))
	}
	if d.noFollow {
		r.query.Set("follow", "false")
	}
	return d.client.stream(ctx, r)
}

// createAndStream creates a command and opens its stream in one request. It cannot be repeated, as the command may have run.
func (d *dialer) createAndStream(ctx context.Context, create request) (link, error) {
	opened, err := d.client.stream(ctx, create)
	if err != nil {
		return nil, err
	}
	lead, err := await(opened, engine.EventCommand)
	if err == nil && lead.Command == nil {
		err = errors.New("the engine's stream does not name its command")
	}
	if err != nil {
		opened.close()
		return nil, err
	}
	d.command = *lead.Command
	return opened, nil
}

func (c *Client) stream(ctx context.Context, r request) (link, error) {
	r.header.Set("Accept", sessionwire.RawType+", text/event-stream")
	reply, err := c.send(ctx, r)
	if err != nil {
		return nil, err
	}
	if reply.Header.Get("Content-Type") == sessionwire.RawType {
		return &rawStream{ctx: ctx, body: reply.Body}, nil
	}
	events, err := readServerSent(reply, sessionwire.MaxMessageBytes)
	if err != nil {
		return nil, err
	}
	return &stream{ctx: ctx, events: events}, nil
}

// rawStream is a link over a stream of records.
type rawStream struct {
	ctx  context.Context
	body io.ReadCloser
}

func (s *rawStream) next() (engine.Event, error) {
	event, err := sessionwire.ReadRawEvent(s.body)
	return event, explainRecord(s.ctx, err)
}

func (s *rawStream) close() { _ = s.body.Close() }

func (s *stream) next() (engine.Event, error) {
	for {
		data, err := s.events.next()
		if errors.Is(err, bufio.ErrTooLong) {
			return engine.Event{}, fmt.Errorf("the engine sent an event of over %d bytes", sessionwire.MaxMessageBytes)
		}
		if err != nil {
			return engine.Event{}, unreachable(s.ctx, err)
		}
		if len(data) > 0 {
			return parseEvent(s.ctx, data)
		}
	}
}

func (s *stream) close() { s.events.close() }
