package cli

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/coder/websocket"

	"example.com/space/engine"
)

func TestForwardRefusesBadAndTakenPorts(t *testing.T) {
	m := newMockEngine(t, nil)
	m.Handle("POST "+sandboxURL+"/port-sessions", reply(engine.PortSession{}))
	for _, text := range []string{"0", "80:0", "65536", "http", ":80", "1:2:3"} {
		if got := m.run("forward dev " + text); got.code != exitUsage || !strings.Contains(got.stderr, text) {
			t.Errorf("%s: %+v", text, got)
		}
	}
	taken := m.url[strings.LastIndex(m.url, ":")+1:]
	if got := m.run("forward dev 0:1 " + taken + ":80"); got.code != exitFailure || got.stdout != "" || !strings.Contains(got.stderr, taken+" is taken") {
		t.Errorf("got %+v", got)
	}
}

func TestForwardCarriesOnOverFailures(t *testing.T) {
	m := newMockEngine(t, nil)
	m.Handle("POST "+sandboxURL+"/port-sessions", reply(engine.PortSession{TunnelURL: "/tunnel"}))
	var dials atomic.Int32
	m.HandleFunc("GET /tunnel", func(w http.ResponseWriter, r *http.Request) {
		if dials.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else if conn, err := websocket.Accept(w, r, nil); err == nil {
			_ = conn.Write(r.Context(), websocket.MessageBinary, []byte("hello"))
			if dials.Load() > 2 {
				_ = conn.Write(r.Context(), websocket.MessageText, []byte("eof"))
			}
			_ = conn.CloseNow()
		}
	})
	cmd := m.space("forward", "dev", "0:80")
	stdout, err := cmd.StdoutPipe()
	check(t, err, cmd.Start())
	var address string
	_, err = fmt.Fscanf(bufio.NewReader(stdout), "%s -> dev:80\n", &address)
	check(t, err)
	for _, whole := range []bool{false, false, true} {
		var got []byte
		conn, err := net.Dial("tcp", address)
		if err == nil {
			got, err = io.ReadAll(conn)
			_ = conn.Close()
		}
		if (err == nil) != whole || whole && string(got) != "hello" {
			t.Errorf("connection %d: %q, %v", dials.Load(), got, err)
		}
	}
	check(t, cmd.Process.Signal(os.Interrupt))
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 130 || !strings.HasPrefix(address, "127.0.0.1:") {
		t.Errorf("%s ended with %s", address, cmd.ProcessState)
	}
}
