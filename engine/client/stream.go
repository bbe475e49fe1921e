package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"

	"example.com/space/engine"
	"example.com/space/engine/internal/sessionwire"
)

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
	r.header.Set("Accept", sessionwire.RawType)
	reply, err := c.send(ctx, r)
	if err != nil {
		return nil, err
	}
	if mediaType := reply.Header.Get("Content-Type"); mediaType != sessionwire.RawType {
		_ = reply.Body.Close()
		return nil, fmt.Errorf("the reply is not from a space engine (its type is %.80q): check the URLs against `space env`", mediaType)
	}
	return &stream{ctx: ctx, body: reply.Body}, nil
}

// stream is a link over an HTTP response that holds raw records.
type stream struct {
	ctx  context.Context
	body io.ReadCloser
}

func (s *stream) next() (engine.Event, error) {
	event, err := sessionwire.ReadRawEvent(s.body)
	return event, explainRecord(s.ctx, err)
}

func (s *stream) close() { _ = s.body.Close() }
