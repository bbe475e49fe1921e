package edge

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
)

// inProcess is a transport that calls a handler, and streams its reply.
type inProcess struct{ handler http.Handler }

func (t inProcess) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(request.Context())
	served := request.Clone(ctx)
	if served.Body == nil {
		served.Body = http.NoBody
	} else if served.ContentLength == 0 {
		served.ContentLength = -1
	}
	reader, writer := io.Pipe()
	reply := &pipedReply{header: http.Header{}, body: writer, started: make(chan struct{})}
	context.AfterFunc(ctx, func() { reader.CloseWithError(ctx.Err()) })
	go func() {
		defer served.Body.Close()
		defer reply.finish()
		t.handler.ServeHTTP(reply, served)
	}()
	<-reply.started
	return &http.Response{StatusCode: reply.status, Header: reply.sent, Body: replyBody{reader, cancel}, ContentLength: -1, Request: request}, nil
}

type pipedReply struct {
	header, sent http.Header
	status       int
	body         *io.PipeWriter
	started      chan struct{}
}

func (p *pipedReply) Header() http.Header { return p.header }

func (p *pipedReply) WriteHeader(status int) {
	if p.status == 0 {
		p.status, p.sent = cmp.Or(status, http.StatusOK), p.header.Clone()
		close(p.started)
	}
}

func (p *pipedReply) Write(data []byte) (int, error) {
	p.WriteHeader(http.StatusOK)
	return p.body.Write(data)
}

func (p *pipedReply) Flush() { p.WriteHeader(http.StatusOK) }

// finish turns a panic into a broken reply, as a server would.
func (p *pipedReply) finish() {
	var failure error
	if cause := recover(); cause != nil {
		p.WriteHeader(http.StatusInternalServerError)
		failure = fmt.Errorf("the management API broke off its reply: %v", cause)
	}
	p.WriteHeader(http.StatusOK)
	p.body.CloseWithError(failure)
}

type replyBody struct {
	io.Reader
	cancel context.CancelFunc
}

func (b replyBody) Close() error {
	b.cancel()
	return nil
}
