package gateway

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"

	"example.com/space/engine"
	"example.com/space/engine/internal/policy"
	"example.com/space/engine/internal/worker/gateway/mask"
)

// masking sends one request to a secret's host, and masks the reply.
type masking struct {
	*forwarder
	hidden  *mask.Set
	request policy.Request
	// recordRequest logs the request itself, once. Its line comes before those about its reply.
	recordRequest func()
	logged        sync.Map // of reasons
}

// report logs the first masking of each secret in a part of the reply.
func (m *masking) report(part string) mask.Report {
	return func(secret string) {
		reason := fmt.Sprintf("the secret %s was masked in %s", secret, part)
		if _, repeated := m.logged.LoadOrStore(reason, true); !repeated {
			m.log(engine.NetworkMask, reason)
		}
	}
}

func (m *masking) log(action engine.NetworkAction, reason string) {
	m.recordRequest()
	m.gate.log(action, m.target, m.request, reason)
}

// logIfUnsafe logs the refusal of a reply.
func (m *masking) logIfUnsafe(err error) {
	if unsafe, ok := errors.AsType[*mask.UnsafeError](err); ok {
		m.log(engine.NetworkDeny, unsafe.Reason)
	}
}

// RoundTrip implements http.RoundTripper.
func (m *masking) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Accept-Encoding", "identity")
	request.Header.Del("Grpc-Accept-Encoding")
	request.Header.Del("Connect-Accept-Encoding")
	request.Header.Del("Sec-WebSocket-Extensions")
	reply, err := m.sendRanged(request)
	if err == nil {
		return reply, nil
	}
	m.logIfUnsafe(err)
	// An error may quote a malformed reply.
	if masked := m.hidden.Text(err.Error(), m.report("a malformed reply")); masked != err.Error() {
		return nil, errors.New(masked)
	}
	return nil, err
}

// maskReply returns the reply that the guest may see. It takes ownership of the body.
func (m *masking) maskReply(ctx context.Context, original *http.Response) (*http.Response, error) {
	reply := new(*original)
	reply.Status = m.hidden.Text(reply.Status, m.report("the reply's status"))
	m.hidden.Header(reply.Header, m.report("the reply's headers"))
	reply.Trailer = m.maskedTrailer(original)
	if original.Body == http.NoBody || original.Request.Method == http.MethodHead {
		return reply, nil
	}
	copyBody, err := m.copierFor(reply)
	if err != nil {
		original.Body.Close()
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	out, in := io.Pipe()
	body := &maskedBody{
		pipe: out, buffered: bufio.NewReaderSize(out, 16), upstream: original.Body, cancel: cancel,
		copied: make(chan struct{}),
	}
	body.atEnd = func() { reply.Trailer = m.maskedTrailer(original) }
	go func() {
		defer close(body.copied)
		in.CloseWithError(copyBody(ctx, in, original.Body))
	}()
	// A refusal this early can still get a status and an explanation. A stream's headers must not wait for its body.
	if original.ContentLength > 0 {
		if _, err := body.buffered.Peek(1); err != nil && !errors.Is(err, io.EOF) {
			body.Close()
			return nil, err
		}
	}
	body.failed, reply.Body = m.logIfUnsafe, body
	if upgraded, ok := original.Body.(io.Writer); ok {
		reply.Body = struct {
			io.ReadCloser
			io.Writer
		}{body, upgraded}
	}
	return reply, nil
}

// maskedTrailer makes a copy, since reading the original's body writes to its trailer.
func (m *masking) maskedTrailer(original *http.Response) http.Header {
	trailer := original.Trailer.Clone()
	m.hidden.Header(trailer, m.report("the reply's trailers"))
	return trailer
}

type copyFunc func(ctx context.Context, to io.Writer, from io.Reader) error

// copierFor chooses how the body is masked, and changes the headers to match.
func (m *masking) copierFor(reply *http.Response) (copyFunc, error) {
	copier := mask.Copier{Set: m.hidden, Report: m.report("the reply's body"), Decompressors: m.gate.decompressors}
	if reply.StatusCode == http.StatusSwitchingProtocols {
		copier.Report = m.report("a WebSocket message")
		return copier.WebSocket, nil
	}
	kind, pacing := strings.ToLower(reply.Header.Get("Content-Type")), mask.Interactive
	if reply.ContentLength >= 0 || reply.StatusCode == http.StatusPartialContent {
		pacing = mask.Complete
	} else if strings.HasPrefix(kind, "text/event-stream") {
		pacing = mask.Events
	}
	copyBody := func(ctx context.Context, to io.Writer, from io.Reader) error {
		return copier.Body(ctx, to, from, pacing)
	}
	if strings.HasPrefix(kind, "application/grpc") || strings.HasPrefix(kind, "application/connect+") {
		copyBody = copier.GRPC
	}
	switch encoding := contentEncoding(reply); encoding {
	case "":
		return copyBody, nil
	case "gzip", "x-gzip":
		reply.ContentLength = -1
		reply.Header.Del("Content-Encoding")
		reply.Header.Del("Content-Length")
		return func(ctx context.Context, to io.Writer, from io.Reader) error {
			unpacked, err := gzip.NewReader(from) // an empty body, as behind a 304, ends here with io.EOF
			if err != nil {
				return err
			}
			return copyBody(ctx, to, unpacked)
		}, nil
	default:
		return nil, mask.Unsafef("the reply is encoded as %.20q, which cannot be searched for secrets", encoding)
	}
}

// contentEncoding is empty for a body that is not encoded.
func contentEncoding(reply *http.Response) string {
	if encoding := strings.ToLower(strings.Join(reply.Header.Values("Content-Encoding"), ",")); encoding != "identity" {
		return encoding
	}
	return ""
}

// maskedBody is the reading end of the pipe that a reply's body is copied to.
type maskedBody struct {
	pipe     *io.PipeReader
	buffered *bufio.Reader
	upstream io.Closer
	cancel   context.CancelFunc
	copied   chan struct{}
	atEnd    func()
	failed   func(error)
}

func (b *maskedBody) Read(buffer []byte) (int, error) {
	n, err := b.buffered.Read(buffer)
	if errors.Is(err, io.EOF) {
		b.atEnd()
	} else if err != nil {
		b.failed(err)
	}
	return n, err
}

func (b *maskedBody) Close() error {
	b.cancel()
	err := errors.Join(b.pipe.Close(), b.upstream.Close())
	<-b.copied // so that nothing is logged after the request has ended
	return err
}

// informationalWriter masks the headers of 1xx replies, which the proxy writes before RoundTrip returns.
type informationalWriter struct {
	http.ResponseWriter
	masking *masking
}

func (w informationalWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w informationalWriter) WriteHeader(status int) {
	if status < http.StatusOK {
		w.masking.hidden.Header(w.Header(), w.masking.report("the reply's headers"))
	}
	w.ResponseWriter.WriteHeader(status)
}
