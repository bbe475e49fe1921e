package gateway

import (
	"io"
	"net/http"
	"sync/atomic"
	"time"
)

// upload is the body of an HTTP/1 request on its way upstream.
type upload struct {
	io.ReadCloser
	unfinished atomic.Bool
}

func (u *upload) watch(r *http.Request) {
	if r.Body != nil && r.ProtoMajor == 1 {
		u.ReadCloser, r.Body = r.Body, u
		u.unfinished.Store(true)
	}
}

func (u *upload) Read(buffer []byte) (int, error) {
	n, err := u.ReadCloser.Read(buffer)
	if err == io.EOF {
		u.unfinished.Store(false)
	}
	return n, err
}

// closeIfUnfinished tells the client to send its next request on a new connection. In full duplex, Go's server
// drops a connection whose handler returns ahead of the body, and the next request would be lost with it.
func (u *upload) closeIfUnfinished(w http.ResponseWriter) bool {
	unfinished := u.unfinished.Load()
	if unfinished {
		w.Header().Set("Connection", "close")
	}
	return unfinished
}

// earlyReply is the body of a reply that came ahead of the upload's end.
type earlyReply struct {
	io.ReadCloser
	guest *guestConn
}

// Close waits for the upload, but only briefly: the client may in turn be waiting for the end of this reply.
func (r earlyReply) Close() error {
	_ = r.guest.SetReadDeadline(time.Now().Add(time.Second)) // fails only if it is closed
	return r.ReadCloser.Close()
}
