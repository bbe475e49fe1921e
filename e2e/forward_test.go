//go:build e2e

package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/coder/websocket"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/engine"
)

// portServices serves HTTP and a WebSocket on port 8000. On the other ports, it echoes all input once that has ended.
const portServices = `
import base64, hashlib, http.server, socket, socketserver, threading

class Web(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    def do_GET(self):
        if key := self.headers["Sec-WebSocket-Key"]:
            accept = base64.b64encode(hashlib.sha1(key.encode() + b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11").digest())
            self.wfile.write(b"HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Accept: %s\r\n\r\n" % accept)
            size, mask = self.rfile.read(2)[1] & 127, self.rfile.read(4)
            self.wfile.write(bytes([0x81, size]) + bytes(b ^ mask[i % 4] for i, b in enumerate(self.rfile.read(size))).upper())
        else:
            self.wfile.write(f"HTTP/1.0 200 OK\r\nSet-Cookie: a=b\r\n\r\n{self.path} {self.headers['Authorization']} {self.headers['X-Space-Token']}".encode())
        self.close_connection = True

class Echo(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(self.rfile.read())

class Server6(socketserver.ThreadingTCPServer):
    address_family = socket.AF_INET6

Server = socketserver.ThreadingTCPServer
for server in Server(("127.0.0.1", 8000), Web), Server(("127.0.0.1", 8001), Echo), Server6(("::1", 8002), Echo), Server(("198.19.255.2", 8003), Echo):
    threading.Thread(target=server.serve_forever).start()
print("listening", flush=True)
`

func assertEchoesAfterHalfClose(t *testing.T, conn net.Conn, size int) {
	t.Helper()
	defer conn.Close()
	h.Check(t, conn.SetDeadline(time.Now().Add(h.Patience)))
	sent := randomBytes(size)
	_, err := io.WriteString(conn, sent)
	h.Check(t, err)
	h.Check(t, conn.(interface{ CloseWrite() error }).CloseWrite())
	got, err := io.ReadAll(conn)
	h.Check(t, err)
	h.Equal(t, "the echo", string(got), sent)
}

func TestPortsOfASandbox(t *testing.T) {
	quick(t)
	box := space.Create(t)
	h.Start(t, space.Command("exec", box.ID, "--", "python", "-c", portServices)).Expect("listening")

	t.Run("HTTP", func(t *testing.T) {
		api, data := space.HTTP(t)
		open := func(port int) engine.PortSession {
			return h.Decode[engine.PortSession](t, api.Do("POST /v1/sandboxes/"+box.ID+"/port-sessions", fmt.Sprintf(`{"port":%d}`, port), 201).Body)
		}
		web, closed := open(8000), open(8009)
		page := data.As(web.Token).Do("GET "+web.URL+"a/b?c=d", "", 200)
		h.Equal(t, "the request", page.Body, "/a/b?c=d None None")
		h.Equal(t, "the cookie", page.Header.Get("Set-Cookie"), "")
		h.Contains(t, page.Header.Get("Content-Security-Policy"), "sandbox")
		h.Equal(t, "the request", data.As("own").With("X-Space-Token", web.Token).Do("GET "+web.URL, "", 200).Body, "/ Bearer own None")
		h.Contains(t, data.As(closed.Token).Do("GET "+closed.URL, "", 502).Body, "port 8009")
		for _, stranger := range []h.Caller{data, data.As(closed.Token), data.As(api.Token())} {
			isDataPlaneError(t, stranger.Do("GET "+web.URL, "", 401))
			isDataPlaneError(t, stranger.Do("GET "+web.TunnelURL, "", 401))
		}
		for _, body := range []string{`{"port":0}`, `{"port":65536}`} {
			api.Do("POST /v1/sandboxes/"+box.ID+"/port-sessions", body, 400)
		}
	})

	t.Run("WebSocket", func(t *testing.T) {
		ctx, sdk := space.SDK(t)
		web, err := sdk.PortSession(ctx, engine.SandboxID(box.ID), 8000)
		h.Check(t, err)
		//nolint:bodyclose // Dial owns the body.
		conn, _, err := websocket.Dial(ctx, space.Config(t).DataPlaneURL+web.URL, &websocket.DialOptions{HTTPHeader: http.Header{"X-Space-Token": {web.Token}}})
		h.Check(t, err)
		defer func() { _ = conn.CloseNow() }()
		h.Check(t, conn.Write(ctx, websocket.MessageText, []byte("hello")))
		_, got, err := conn.Read(ctx)
		h.Check(t, err)
		h.Equal(t, "the answer", string(got), "HELLO")
	})

	t.Run("SDK", func(t *testing.T) {
		ctx, sdk := space.SDK(t)
		for _, port := range []engine.Port{8001, 8002, 8003} {
			conn, err := sdk.DialPort(ctx, engine.SandboxID(box.ID), port)
			h.Check(t, err)
			assertEchoesAfterHalfClose(t, conn, 100)
		}
	})

	t.Run("forward", func(t *testing.T) {
		mappings, stdout, err := os.Pipe()
		h.Check(t, err)
		defer mappings.Close()
		cmd := space.Command("forward", box.ID, "0:8009", "0:8001")
		cmd.Stdout = stdout
		forward := h.Start(t, cmd)
		h.Check(t, stdout.Close())
		var closed, echo string
		_, err = fmt.Fscanf(bufio.NewReader(mappings), "%s -> "+box.ID+":8009\n%s -> "+box.ID+":8001\n", &closed, &echo)
		h.Check(t, err)
		if refused, err := net.Dial("tcp", closed); err == nil {
			defer refused.Close()
		}
		forward.ExpectNotice("port 8009")
		conn, err := net.Dial("tcp", echo)
		h.Check(t, err)
		assertEchoesAfterHalfClose(t, conn, 2<<20)
		forward.Signal(os.Interrupt)
		h.Equal(t, "the exit code", forward.Wait().Code, 130)
	})
}
