package cli

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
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

func TestForwardAdmitsOtherUsersOnlyWhenAsked(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can connect as another user")
	}
	m := newMockEngine(t, nil)
	m.Handle("POST "+sandboxURL+"/port-sessions", reply(engine.PortSession{TunnelURL: "/tunnel"}))
	m.HandleFunc("GET /tunnel", func(w http.ResponseWriter, r *http.Request) {
		if conn, err := websocket.Accept(w, r, nil); err == nil {
			_ = conn.Write(r.Context(), websocket.MessageBinary, []byte("hello"))
			_ = conn.Write(r.Context(), websocket.MessageText, []byte("eof"))
			_ = conn.CloseNow()
		}
	})
	const nobody = 65534
	for flag, want := range map[string]string{"--any-user=false": "", "--any-user": "hello"} {
		cmd := m.space("forward", "dev", "0:80", flag)
		var stderr strings.Builder
		cmd.Stderr = &stderr
		stdout, err := cmd.StdoutPipe()
		check(t, err, cmd.Start())
		var port int
		_, err = fmt.Fscanf(bufio.NewReader(stdout), "127.0.0.1:%d", &port)
		check(t, err)
		client := exec.Command("bash", "-c", fmt.Sprint("cat </dev/tcp/127.0.0.1/", port))
		client.Dir, client.SysProcAttr = "/", &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		got, _ := client.Output()
		check(t, cmd.Process.Signal(os.Interrupt))
		_ = cmd.Wait()
		if refused := strings.Contains(stderr.String(), "refused a connection from uid 65534"); string(got) != want || refused != (want == "") {
			t.Errorf("%s: the client got %q, and the command said %q", flag, got, stderr.String())
		}
	}
}
