package workerrpc

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"time"

	"example.com/space/engine"
)

// HTTP2 is the settings of both ends. A deleted pod sends no reset, so pings find it gone.
func HTTP2() *http.HTTP2Config {
	return &http.HTTP2Config{
		SendPingTimeout: 3 * time.Second, PingTimeout: 7 * time.Second,
		MaxConcurrentStreams: 1000,
		// Streams that stall, each within its own window, must not use up the connection's.
		MaxReceiveBufferPerStream: 1 << 20, MaxReceiveBufferPerConnection: 1 << 30,
	}
}

func newTransport(config *tls.Config) *http.Transport {
	var protocols http.Protocols
	protocols.SetHTTP2(true)
	return &http.Transport{
		Protocols: &protocols, HTTP2: HTTP2(), TLSClientConfig: config, DisableCompression: true,
		DialContext: (&net.Dialer{Timeout: 3 * time.Second}).DialContext, TLSHandshakeTimeout: 10 * time.Second,
		IdleConnTimeout: 10 * time.Minute,
	}
}

// peer is a component at an address.
type peer struct {
	transport *http.Transport
	address   string
	// name is for messages. worker is empty for the controller.
	name   string
	worker engine.WorkerID
}

// post sends request as a line of JSON, and then more if there is any. It returns the body of a successful reply.
func post[Request any](ctx context.Context, p peer, path string, request Request, more io.ReadCloser) (io.ReadCloser, error) {
	line, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	var body io.Reader = bytes.NewReader(append(line, '\n'))
	if more != nil {
		body = struct {
			io.Reader
			io.Closer
		}{io.MultiReader(body, more), more}
	}
	call, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+p.address+path, body)
	if err != nil {
		return nil, err
	}
	call.Header.Set(workerHeader, string(p.worker))
	reply, err := p.transport.RoundTrip(call)
	if err != nil {
		return nil, p.unreachable(ctx, err)
	}
	if reply.StatusCode == http.StatusOK {
		return replyBody{ReadCloser: reply.Body, ctx: ctx, from: p}, nil
	}
	defer reply.Body.Close()
	var refusal engine.Error
	if json.NewDecoder(reply.Body).Decode(&refusal) != nil || refusal.Code == "" {
		return nil, engine.Errorf(engine.CodeServiceUnavailable,
			"%s answered %s with %s: it may be in the middle of an upgrade", p.name, path, reply.Status)
	}
	return nil, &refusal
}

func (p peer) unreachable(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return engine.Errorf(engine.CodeServiceUnavailable, "%s does not answer (%v): see `space status`, and try again", p.name, err)
}

// replyBody reports a broken stream as retryable.
type replyBody struct {
	io.ReadCloser
	ctx  context.Context
	from peer
}

func (b replyBody) Read(buffer []byte) (int, error) {
	n, err := b.ReadCloser.Read(buffer)
	if err != nil && !errors.Is(err, io.EOF) {
		err = b.from.unreachable(b.ctx, err)
	}
	return n, err
}

func (m method[Request, Reply]) call(ctx context.Context, p peer, request Request) (Reply, error) {
	return m.send(ctx, p, request, nil)
}

// send calls the method, and streams more after the request.
func (m method[Request, Reply]) send(ctx context.Context, p peer, request Request, more io.ReadCloser) (reply Reply, err error) {
	body, err := post(ctx, p, string(m), request, more)
	if err != nil {
		return reply, err
	}
	defer body.Close()
	return reply, json.NewDecoder(body).Decode(&reply)
}

// do calls a method that returns nothing.
func (m method[Request, Reply]) do(ctx context.Context, p peer, request Request) error {
	_, err := m.call(ctx, p, request)
	return err
}

func (s stream[Request]) open(ctx context.Context, p peer, request Request, more io.ReadCloser) (io.ReadCloser, error) {
	return post(ctx, p, string(s), request, more)
}
