package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"example.com/space/engine"
	"example.com/space/engine/internal/sessionwire"
)

// link is one connection of a session.
type link interface {
	// next waits for an event. Any end of the connection is an error, since a proper end is an event.
	next() (engine.Event, error)
	close()
}

// dialer makes the links of a session.
type dialer struct {
	client *Client
	// command holds the latest token, if there is one.
	command  engine.Command
	owner    bool
	noFollow bool
	// after is the last chunk received.
	after engine.Seq
	// input is nil for a session that only reads, which needs no WebSocket.
	input *input
}

func (d *dialer) connect(ctx context.Context) (link, error) {
	if d.input == nil {
		return d.withToken(ctx, d.openStream)
	}
	return d.withToken(ctx, func(ctx context.Context) (link, error) { return d.openSocket(ctx, d.input) })
}

// withToken tries the current token, and a new one if that is refused.
func (d *dialer) withToken(ctx context.Context, open func(context.Context) (link, error)) (link, error) {
	if d.command.Attach.Token != "" {
		opened, err := open(ctx)
		if engine.CodeOf(err) != engine.CodeUnauthorized {
			return opened, err
		}
	}
	mint := d.client.api(http.MethodPost, processPath(d.command.SandboxID, d.command.ProcessID)+":attach")
	command, err := fetch[engine.Command](ctx, d.client, mint.withJSON(engine.AttachProcess{Owner: d.owner}))
	if err != nil {
		return nil, err
	}
	d.command = command
	return open(ctx)
}

// release tells the engine that the owner has detached on purpose. Only a WebSocket can carry that message.
func (d *dialer) release(ctx context.Context) error {
	goodbye := newInput()
	goodbye.sayGoodbye()
	opened, err := d.withToken(ctx, func(ctx context.Context) (link, error) { return d.openSocket(ctx, goodbye) })
	if err == nil {
		defer opened.close()
		_, err = await(opened, engine.EventClosed)
	}
	if engine.CodeOf(err) == engine.CodeNotFound {
		return nil
	}
	return err
}

// explainRecord returns different errors for a malformed record and for a cut connection.
func explainRecord(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, sessionwire.ErrMalformed):
		return fmt.Errorf("the engine sent a %w", err)
	default:
		return unreachable(ctx, err)
	}
}

// await reads up to an event of one type.
func await(from link, wanted engine.EventType) (engine.Event, error) {
	for {
		event, err := from.next()
		switch {
		case err != nil || event.Type == wanted:
			return event, err
		case event.Type == engine.EventError:
			return event, errorOf(event)
		}
	}
}
