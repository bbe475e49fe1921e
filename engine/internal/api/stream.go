package api

import (
	"encoding/json"
	"io"
	"net/http"
	"time"

	"example.com/space/engine/internal/httpserve"
)

const keepAliveInterval = 15 * time.Second

// startStream sends the headers of a streamed response at once.
func startStream(w http.ResponseWriter, contentType string) *httpserve.Stream {
	out := httpserve.NewStream(w, contentType)
	_, _ = out.Write(nil) // The next write reports a client that has disconnected.
	return out
}

// endStream aborts a response that failed after it began, since a clean end would say that it was complete.
func endStream(err error) error {
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	return nil
}

// copyAs returns a function that answers with the result of opening a stream.
func (c *call) copyAs(contentType string) func(io.ReadCloser, error) error {
	return func(body io.ReadCloser, err error) error {
		if err != nil {
			return err
		}
		defer body.Close()
		_, err = io.Copy(startStream(c.w, contentType), body)
		return endStream(err)
	}
}

// writeEvent writes a value as a server-sent event. The id may be empty.
func writeEvent[T any](w io.Writer, name, id string, value T) error {
	data, err := json.Marshal(value)
	if err == nil {
		_, err = w.Write(httpserve.AppendEvent(nil, name, id, data))
	}
	return err
}
