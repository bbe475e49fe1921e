package daemon

import (
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"time"
)

// withoutLingering bounds the wait for a body that the handler does not read. The server reads some of it before it
// replies, with no deadline of its own, so a client that never sends it would keep the connection for ever.
func withoutLingering(handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ProtoMajor != 1 || r.ContentLength == 0 {
			handler.ServeHTTP(w, r)
			return
		}
		hurry := func() { _ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(clientPatience)) } // It may be closed.
		if r.Method == http.MethodGet || r.Method == http.MethodHead {                                        // A long reply waits within the handler.
			hurry()
		}
		body, watched := &watchedBody{ReadCloser: r.Body}, *r
		watched.Body = body
		handler.ServeHTTP(w, &watched)
		if !body.ended.Load() { // Past the body's end, a deadline would cancel the connection's next requests.
			hurry()
		}
	})
}

type watchedBody struct {
	io.ReadCloser
	ended atomic.Bool
}

func (b *watchedBody) Read(buffer []byte) (int, error) {
	n, err := b.ReadCloser.Read(buffer)
	if errors.Is(err, io.EOF) {
		b.ended.Store(true)
	}
	return n, err
}
