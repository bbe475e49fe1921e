package client

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"

	"github.com/r3labs/sse/v2"
)

// endMark follows the body. The library hands over a last event whether or not it was finished, and the mark tells which.
const endMark = "\x00"

// serverSent reads server-sent events for their data, which is JSON that repeats their name and id.
type serverSent struct {
	body   *endKeeper
	blocks *sse.EventStreamReader
	begun  bool
}

func (c *Client) openServerSent(ctx context.Context, r request, maxBytes int) (*serverSent, error) {
	r.header.Set("Accept", "text/event-stream")
	reply, err := c.send(ctx, r)
	if err != nil {
		return nil, err
	}
	// A proxy's sign-in page would pass for a stream without events.
	if strings.HasPrefix(reply.Header.Get("Content-Type"), "text/html") {
		_ = reply.Body.Close()
		return nil, errors.New("the reply is not from a space engine (it is a web page): check the URLs against `space env`")
	}
	body := &endKeeper{ReadCloser: reply.Body}
	return &serverSent{body: body, blocks: sse.NewEventStreamReader(io.MultiReader(body, strings.NewReader(endMark)), maxBytes)}, nil
}

// next returns an event's data, which lasts until the next call, or none for a comment. The error is io.EOF only
// between two events, and bufio.ErrTooLong for one that is too large.
func (s *serverSent) next() ([]byte, error) {
	block, err := s.blocks.ReadEvent()
	if err != nil {
		return nil, err
	}
	if !s.begun {
		s.begun, block = true, bytes.TrimPrefix(block, []byte("\ufeff"))
	}
	unfinished, last := bytes.CutSuffix(block, []byte(endMark))
	switch {
	case !last || s.body.end == nil:
		return dataOf(block), nil
	case errors.Is(s.body.end, io.EOF) && len(bytes.TrimSpace(unfinished)) > 0:
		return nil, io.ErrUnexpectedEOF
	default:
		return nil, s.body.end
	}
}

func (s *serverSent) close() { _ = s.body.Close() }

// dataOf joins an event's data lines. It is not exact about white space, which is all the same to JSON.
func dataOf(block []byte) (data []byte) {
	for line := range bytes.Lines(block) {
		for line := range bytes.SplitSeq(line, []byte("\r")) {
			if value, ok := bytes.CutPrefix(line, []byte("data:")); ok && data == nil {
				data = value[:len(value):len(value)]
			} else if ok {
				data = append(append(data, '\n'), value...)
			}
		}
	}
	return bytes.TrimSpace(data)
}

// endKeeper turns any read error into io.EOF, and records the real error.
type endKeeper struct {
	io.ReadCloser
	end error
}

func (k *endKeeper) Read(buffer []byte) (n int, err error) {
	if n, k.end = k.ReadCloser.Read(buffer); k.end != nil {
		return n, io.EOF
	}
	return n, nil
}
