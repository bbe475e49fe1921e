package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"sync/atomic"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/sessionwire"
	"example.com/space/engine/lib/retry"
)

// request is one call to either listener.
type request struct {
	method string
	url    string
	token  string
	query  url.Values
	header http.Header
	// At most one of json and stream is the body.
	json   any
	stream io.Reader
}

// api returns a request to the management API.
func (c *Client) api(method, path string) request {
	return request{method: method, url: c.apiURL + path, token: c.token, query: url.Values{}, header: http.Header{}}
}

// dataPlane returns a request to the data plane, with a session's token.
func (c *Client) dataPlane(method, path, token string) request {
	return request{method: method, url: c.dataPlaneURL + path, token: token, query: url.Values{}, header: http.Header{}}
}

func (r request) withJSON(body any) request {
	r.json = body
	r.header.Set("Content-Type", "application/json")
	return r
}

// open returns the body of a successful reply.
func (c *Client) open(ctx context.Context, r request) (io.ReadCloser, error) {
	reply, err := c.send(ctx, r)
	if err != nil {
		return nil, err
	}
	return reply.Body, nil
}

// send returns a successful reply. While the token is over its rate, it waits and tries again, for about a minute.
func (c *Client) send(ctx context.Context, r request) (*http.Response, error) {
	backoff := retry.Backoff{First: time.Second, Max: 4 * time.Second}
	for began := time.Now(); ; {
		reply, err := c.sendOnce(ctx, r)
		if engine.ReasonOf(err) != engine.ReasonRequestRate || r.stream != nil || time.Since(began) > time.Minute || !backoff.Wait(ctx) {
			return reply, err
		}
	}
}

func (c *Client) sendOnce(ctx context.Context, r request) (*http.Response, error) {
	var body io.Reader
	source := &watchedReader{reader: r.stream}
	if r.stream != nil {
		body = source
	} else if r.json != nil {
		text, err := json.Marshal(r.json)
		if err != nil {
			return nil, err
		}
		body = bytes.NewReader(text)
	}
	outgoing, err := http.NewRequestWithContext(ctx, r.method, r.url, body)
	if err != nil {
		return nil, err
	}
	outgoing.URL.RawQuery = r.query.Encode()
	maps.Copy(outgoing.Header, r.header)
	outgoing.Header.Set("Authorization", "Bearer "+r.token)
	reply, err := c.http.Do(outgoing)
	if err != nil {
		if failure := source.failure.Load(); failure != nil {
			return nil, *failure
		}
		return nil, unreachable(ctx, err)
	}
	if reply.StatusCode >= http.StatusMultipleChoices {
		defer reply.Body.Close()
		return nil, refusal(reply)
	}
	return reply, nil
}

// fetch returns the JSON of a successful reply.
func fetch[T any](ctx context.Context, c *Client, r request) (T, error) {
	body, err := c.open(ctx, r)
	return decode[T](ctx, body, err)
}

// decode reads the outcome of open as JSON.
func decode[T any](ctx context.Context, body io.ReadCloser, err error) (T, error) {
	var value T
	if err != nil {
		return value, err
	}
	defer body.Close()
	text, err := io.ReadAll(body)
	if err != nil {
		return value, unreachable(ctx, err)
	}
	if err := json.Unmarshal(text, &value); err != nil {
		return value, fmt.Errorf("the reply is not from a space engine (%w): check the URLs against `space env`", err)
	}
	return value, nil
}

// discard reads the outcome of open for its success alone.
func discard(body io.ReadCloser, err error) error {
	if err != nil {
		return err
	}
	_, _ = io.Copy(io.Discard, body) // Lets the connection be used again.
	return body.Close()
}

func fetchAll[T any](ctx context.Context, c *Client, r request) ([]T, error) {
	return collect(fetchEach[T](ctx, c, r))
}

// fetchEach yields the items of a list, and fetches each page when it is needed.
func fetchEach[T any](ctx context.Context, c *Client, r request) iter.Seq2[T, error] {
	return paginate(r.query, func(query url.Values) (engine.Page[T], error) {
		next := r
		next.query = query
		return fetch[engine.Page[T]](ctx, c, next)
	})
}

// paginate calls next until the last page, moving the cursor in a copy of query. An error is the last value.
func paginate[T any](query url.Values, next func(url.Values) (engine.Page[T], error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		query := maps.Clone(query)
		query.Set("limit", strconv.Itoa(engine.MaxPageSize))
		for {
			page, err := next(query)
			if err != nil {
				var none T
				yield(none, err)
				return
			}
			for _, item := range page.Data {
				if !yield(item, nil) {
					return
				}
			}
			if page.NextCursor == nil {
				return
			}
			query.Set("cursor", *page.NextCursor)
		}
	}
}

// collect returns all items, or the first error. An empty list is not nil.
func collect[T any](items iter.Seq2[T, error]) ([]T, error) {
	all := []T{}
	for item, err := range items {
		if err != nil {
			return nil, err
		}
		all = append(all, item)
	}
	return all, nil
}

// unreachable explains a failure of the connection, which may be the end of ctx.
func unreachable(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	// The cause stays out of the chain: it is often io.EOF, which callers take for a clean end.
	return fmt.Errorf("%w: %s", ErrUnreachable, err.Error())
}

// refusal reads the error of either listener, or of a proxy in front of it.
func refusal(reply *http.Response) *engine.Error {
	const maxErrorBytes = 1 << 20
	var body struct {
		engine.Error
		Nested *engine.Error `json:"error"`
	}
	_ = json.NewDecoder(io.LimitReader(reply.Body, maxErrorBytes)).Decode(&body) // Without a code, the status is used.
	failure := &body.Error
	if body.Nested != nil {
		failure = body.Nested
	}
	if failure.Code == "" {
		code := engine.CodeInternal
		if reply.StatusCode >= http.StatusBadGateway && reply.StatusCode <= http.StatusGatewayTimeout {
			code = engine.CodeServiceUnavailable
		}
		failure = engine.Errorf(code, "%s answered %d %s, and not as a space engine does: check the URLs against `space env`",
			reply.Request.URL.Host, reply.StatusCode, http.StatusText(reply.StatusCode))
	} else {
		explainMismatch(reply, failure)
	}
	if failure.RequestID == "" {
		failure.RequestID = reply.Header.Get("X-Request-Id")
	}
	return failure
}

// watchedReader records a failure of an upload's source, so that it is not reported as one of the connection.
// It also hides Close from net/http: the source is the caller's.
type watchedReader struct {
	reader  io.Reader
	failure atomic.Pointer[error]
}

func (w *watchedReader) Read(buffer []byte) (int, error) {
	n, err := w.reader.Read(buffer)
	if err != nil && !errors.Is(err, io.EOF) {
		w.failure.Store(new(err))
	}
	return n, err
}

// WriteTo spares a large upload the small chunks of net/http, each of which would travel to the guest as a frame.
func (w *watchedReader) WriteTo(destination io.Writer) (int64, error) {
	buffer := sessionwire.Buffer(engine.MaxInputBytes)
	defer sessionwire.Recycle(buffer)
	return io.CopyBuffer(struct{ io.Writer }{destination}, struct{ io.Reader }{w}, buffer)
}

// with sets a parameter of the query.
func (r request) with(name, value string) request {
	r.query.Set(name, value)
	return r
}

// do sends a request whose reply holds nothing of interest.
func (c *Client) do(ctx context.Context, r request) error { return discard(c.open(ctx, r)) }
