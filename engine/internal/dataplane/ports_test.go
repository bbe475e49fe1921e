package dataplane

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"example.com/space/engine"
	"example.com/space/engine/client"
	"example.com/space/engine/internal/fleet"
	"example.com/space/engine/internal/guest"
	guestprocess "example.com/space/engine/internal/guest/process"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/internal/portwire"
	"example.com/space/engine/internal/workerapi"
)

// realAgent is a worker whose guest is this machine's loopback.
type realAgent struct {
	workerapi.Worker
	guest.Machine
	address string
}

func (realAgent) Activate(guestapi.Identity) error { return nil }

func (a realAgent) DialGuest(context.Context, engine.SandboxID) (io.ReadWriteCloser, error) {
	conn, err := net.Dial("tcp", a.address)
	return guestapi.Authenticated(conn, guestapi.Token{1}), err
}

func newPortRig(t *testing.T) *rig {
	var route fleet.Route
	r := newRig(t, func(s *Server) {
		s.route = func(context.Context, engine.SandboxID) (fleet.Route, error) { return route, nil }
	})
	listener := r.listen("127.0.0.1")
	agent := realAgent{address: listener.Addr().String()}
	go guest.NewServer(agent, guestprocess.Config{}).Serve(listener)
	route.Worker = agent
	r.check(guestapi.NewClient(func(context.Context) (io.ReadWriteCloser, error) {
		conn, err := net.Dial("tcp", agent.address)
		return guestapi.Authenticated(conn, guestapi.Token{}), err
	}).Activate(r.ctx, guestapi.Identity{Token: guestapi.Token{1}}))
	return r
}

func (r *rig) listen(host string) net.Listener {
	listener, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	if err != nil && host == "::1" {
		r.t.Skipf("no IPv6 loopback: %v", err)
	}
	r.check(err)
	r.t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func (r *rig) session(address net.Addr) engine.PortSession {
	port := engine.Port(address.(*net.TCPAddr).Port)
	id := engine.SessionID(fmt.Sprintf("port_%d_1", port))
	path := "/v1/sessions/" + string(id)
	return engine.PortSession{SessionID: id, Port: port, URL: path + "/http/", TunnelURL: path + "/tunnel", Token: r.token(id)}
}

func (r *rig) serve(handler http.HandlerFunc) engine.PortSession {
	service := httptest.NewServer(handler)
	r.t.Cleanup(service.Close)
	return r.session(service.Listener.Addr())
}

func (r *rig) dialPort(session engine.PortSession) (net.Conn, error) {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(session) }))
	defer api.Close()
	sdk, err := client.New(client.Config{APIURL: api.URL, DataPlaneURL: r.url, Token: "admin"})
	r.check(err)
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	return sdk.DialPort(ctx, engine.NewSandboxID(), session.Port)
}

// tunnel returns both ends of one connection.
func (r *rig) tunnel(host string) (*portwire.Conn, *net.TCPConn) {
	listener := r.listen(host)
	near, err := r.dialPort(r.session(listener.Addr()))
	r.check(err)
	far, err := listener.Accept()
	r.check(err)
	r.t.Cleanup(func() { _, _ = near.Close(), far.Close() })
	deadline, _ := r.ctx.Deadline()
	r.check(errors.Join(near.SetDeadline(deadline), far.SetDeadline(deadline)))
	return near.(*portwire.Conn), far.(*net.TCPConn)
}

func (r *rig) pour(to io.Writer, end func() error, from io.Reader) {
	r.t.Helper()
	sent := make([]byte, 3<<20)
	rand.Read(sent)
	go func() { _, _ = to.Write(sent); _ = end() }()
	if got, err := io.ReadAll(from); err != nil || !bytes.Equal(got, sent) {
		r.t.Fatalf("got %d of %d bytes, %v", len(got), len(sent), err)
	}
}

func TestEitherSideOfATunnelMayEndFirst(t *testing.T) {
	r := newPortRig(t)
	near, far := r.tunnel("127.0.0.1")
	r.pour(near, near.CloseWrite, far)
	r.pour(far, far.Close, near)

	near, far = r.tunnel("127.0.0.1")
	r.pour(far, far.CloseWrite, near)
	r.pour(near, near.Close, far)
}

func TestATunnelReachesTheIPv6LoopbackAndOutlivesADeadline(t *testing.T) {
	r := newPortRig(t)
	near, far := r.tunnel("::1")
	r.check(near.SetReadDeadline(time.Now()))
	if _, err := near.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("got %v", err)
	}
	r.check(near.SetReadDeadline(time.Now().Add(time.Minute)))
	r.pour(far, far.Close, near)
}

func TestACutTunnelIsNoCleanEnd(t *testing.T) {
	r := newPortRig(t)
	near, far := r.tunnel("127.0.0.1")
	r.check(errors.Join(far.SetLinger(0), far.Close()))
	if _, err := io.ReadAll(near); err == nil || !strings.Contains(err.Error(), "reset") {
		t.Errorf("the client got %v", err)
	}

	listener := r.listen("127.0.0.1")
	r.check(r.dialSocket(r.session(listener.Addr()), "tunnel").CloseNow())
	service, err := listener.Accept()
	r.check(err)
	defer service.Close()
	if _, err := io.ReadAll(service); err == nil {
		t.Error("the service got a clean end")
	}
}

func (r *rig) dialSocket(session engine.PortSession, leaf string) *websocket.Conn {
	//nolint:bodyclose // Dial owns the body.
	conn, _, err := websocket.Dial(r.ctx, r.url+"/v1/sessions/"+string(session.SessionID)+"/"+leaf,
		&websocket.DialOptions{HTTPHeader: http.Header{engine.PortTokenHeader: {session.Token}}})
	r.check(err)
	return conn
}

func TestAClosedPortIsNamed(t *testing.T) {
	r := newPortRig(t)
	holder, err := net.Dial("tcp", r.listen("127.0.0.1").Addr().String()) // keeps its own port from any listener
	r.check(err)
	defer holder.Close()
	session := r.session(holder.LocalAddr())
	name := fmt.Sprintf("port %d ", session.Port)
	reply := r.request(http.MethodGet, session.URL, session.Token, "")
	if body, _ := io.ReadAll(reply.body); reply.status != http.StatusBadGateway || !strings.Contains(string(body), name) {
		t.Errorf("got %d %s", reply.status, body)
	}
	if _, err := r.dialPort(session); engine.CodeOf(err) != engine.CodePortUnreachable || !strings.Contains(err.Error(), name) {
		t.Errorf("got %v", err)
	}
}

func TestOnlyItsOwnTokenOpensAPort(t *testing.T) {
	r := newPortRig(t)
	session := r.serve(func(_ http.ResponseWriter, got *http.Request) { t.Errorf("the service got %s", got.URL) })
	expired := r.server.tokens.Sign(grantFor(session.SessionID, -time.Hour))
	for _, path := range []string{session.URL, session.TunnelURL} {
		for _, token := range []string{"", expired, r.token("fs_1"), r.token("port_1_1")} {
			if got := r.request(http.MethodGet, path, token, "").status; got != http.StatusUnauthorized {
				t.Errorf("%s with %q: %d", path, token, got)
			}
		}
	}
	for path, want := range map[string]int{session.URL + "?a=" + session.Token: 401, "/v1/sessions/" + string(session.SessionID) + "/files?path=a": 400} {
		if got := r.request(http.MethodGet, path, session.Token, "").status; got != want {
			t.Errorf("%s: %d", path, got)
		}
	}
}

func TestTheServiceSeesItsRequestButNoToken(t *testing.T) {
	r := newPortRig(t)
	session := r.serve(func(w http.ResponseWriter, got *http.Request) {
		fmt.Fprint(w, got.Host, got.RequestURI, got.Header["Authorization"], got.Header[engine.PortTokenHeader], got.Header["Cookie"])
	})
	for want, header := range map[string]http.Header{
		"[] [] []":        {"Authorization": {"Bearer " + session.Token}, "Cookie": {"a=b"}},
		"[Basic x] [] []": {"Authorization": {"Basic x"}, engine.PortTokenHeader: {session.Token}},
	} {
		const target = "a%2Fb/c%20d/?token=own;x"
		request, err := http.NewRequestWithContext(r.ctx, http.MethodGet, r.url+session.URL+target, nil)
		r.check(err)
		request.Header = header
		reply, err := http.DefaultClient.Do(request)
		r.check(err)
		got, err := io.ReadAll(reply.Body)
		r.check(errors.Join(err, reply.Body.Close()))
		if string(got) != fmt.Sprintf("localhost:%d/%s%s", session.Port, target, want) {
			t.Errorf("got %s", got)
		}
	}
}

func TestAPageCannotActOnTheDataPlanesOrigin(t *testing.T) {
	r := newPortRig(t)
	session := r.serve(func(w http.ResponseWriter, _ *http.Request) {
		for name, value := range map[string]string{"Set-Cookie": "a=b", "Clear-Site-Data": `"*"`, "Content-Security-Policy": "img-src *", "Location": "/next"} {
			w.Header().Set(name, value)
		}
		w.WriteHeader(http.StatusEarlyHints)
		w.WriteHeader(http.StatusFound)
	})
	conn, err := net.Dial("tcp", strings.TrimPrefix(r.url, "http://"))
	r.check(err)
	defer conn.Close()
	fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: a\r\nConnection: close\r\nAuthorization: Bearer %s\r\n\r\n", session.URL, session.Token)
	got, err := io.ReadAll(conn)
	r.check(err)
	for part, want := range map[string]bool{
		"Set-Cookie": false, "Clear-Site-Data": false, "img-src *": true, "Policy: sandbox allow-scripts allow-forms\r": true, "nosniff": true, session.URL + "next": true,
	} {
		if strings.Contains(string(got), part) != want {
			t.Errorf("%q should be there: %t\n%s", part, want, got)
		}
	}
}

func TestBodiesStreamBothWaysAtOnce(t *testing.T) {
	r := newPortRig(t)
	session := r.serve(func(w http.ResponseWriter, got *http.Request) {
		control := http.NewResponseController(w)
		_ = control.EnableFullDuplex()
		for lines := bufio.NewScanner(got.Body); control.Flush() == nil && lines.Scan(); {
			fmt.Fprintln(w, lines.Text())
		}
	})
	body, send := io.Pipe()
	defer send.Close()
	request, err := http.NewRequestWithContext(r.ctx, http.MethodPost, r.url+session.URL, body)
	r.check(err)
	request.Header.Set(engine.PortTokenHeader, session.Token)
	reply, err := http.DefaultClient.Do(request)
	r.check(err)
	defer reply.Body.Close()
	lines := bufio.NewScanner(reply.Body)
	for _, word := range []string{"one", "two"} {
		if fmt.Fprintln(send, word); !lines.Scan() || lines.Text() != word {
			t.Fatalf("got %q, %v", lines.Text(), lines.Err())
		}
	}
}

func TestAWebSocketIsProxied(t *testing.T) {
	r := newPortRig(t)
	conn := r.dialSocket(r.serve(func(w http.ResponseWriter, got *http.Request) {
		if conn, err := websocket.Accept(w, got, nil); err == nil {
			kind, data, _ := conn.Read(r.ctx)
			_ = conn.Write(r.ctx, kind, append(data, got.URL.Path...))
			_ = conn.Close(websocket.StatusNormalClosure, "")
		}
	}), "http/chat")
	defer conn.Close(websocket.StatusNormalClosure, "")
	r.check(conn.Write(r.ctx, websocket.MessageText, []byte("hi")))
	if _, got, err := conn.Read(r.ctx); string(got) != "hi/chat" {
		t.Errorf("got %q, %v", got, err)
	}
}
