package daemon

import (
	"bufio"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"example.com/space/engine/internal/limittest"
)

// pipes is a listener in memory, so that a test's clock can be a false one.
type pipes chan net.Conn

func (p pipes) Addr() net.Addr { return &net.TCPAddr{} }
func (p pipes) Close() error   { return nil }

func (p pipes) Accept() (net.Conn, error) {
	if conn, open := <-p; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

// dialServer reaches a server that has a page at /long, counts an upload at /upload, and refuses the rest unread.
func dialServer(t *testing.T) net.Conn {
	arrivals := make(pipes)
	(&listener{Listener: arrivals}).serve(t.Context(), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/long":
			_, _ = w.Write(make([]byte, 64<<10))
		case "/upload":
			if _, err := io.Copy(io.Discard, r.Body); err != nil {
				w.WriteHeader(http.StatusBadRequest)
			}
		default:
			w.WriteHeader(http.StatusUnauthorized)
		}
	}), slog.New(slog.DiscardHandler), make(chan error, 1))
	client, server := net.Pipe()
	arrivals <- server
	close(arrivals)
	t.Cleanup(func() {
		_ = client.Close()
		time.Sleep(time.Second) // The server lingers after a refusal.
	})
	_ = client.SetReadDeadline(time.Now().Add(time.Hour))
	return client
}

func statusOf(t *testing.T, conn net.Conn) int {
	t.Helper()
	reply, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	return reply.StatusCode
}

func TestAClientThatStallsIsCutOff(t *testing.T) {
	const unsent = " HTTP/1.1\r\nHost: a\r\nContent-Length: 100\r\n\r\n"
	for name, sent := range map[string]string{
		"before its request":   "",
		"within its headers":   "GET / HTTP/1.1\r\nHost: a\r\n",
		"between requests":     "GET / HTTP/1.1\r\nHost: a\r\n\r\n",
		"in a refused body":    "POST /" + unsent,
		"in a refused chunk":   "POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n5\r\na",
		"ahead of a long page": "GET /long" + unsent,
		"in OPTIONS *":         "OPTIONS *" + unsent,
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				conn := dialServer(t)
				go io.WriteString(conn, sent) //nolint:errcheck // the read reports it
				if _, err := io.Copy(io.Discard, conn); err != nil {
					t.Errorf("the server kept the connection: %v", err)
				}
			})
		})
	}
}

func TestASlowUploadIsNotCutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn := dialServer(t)
		for _, part := range []string{"PUT /upload HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\na", "b"} {
			if _, err := io.WriteString(conn, part); err != nil {
				t.Fatal(err)
			}
			time.Sleep(10 * clientPatience)
		}
		if status := statusOf(t, conn); status != http.StatusOK {
			t.Errorf("got %d", status)
		}
	})
}

func TestEndlessHeadersAreRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn := dialServer(t)
		headers := &limittest.Endless{Head: "GET / HTTP/1.1\r\nHost: a\r\n", Unit: "A: " + strings.Repeat("a", 100) + "\r\n"}
		go io.Copy(conn, headers) //nolint:errcheck // ends with the connection
		if status := statusOf(t, conn); status != http.StatusRequestHeaderFieldsTooLarge || headers.Taken() > 2*maxHeaderBytes {
			t.Errorf("got %d after %d bytes", status, headers.Taken())
		}
	})
}
