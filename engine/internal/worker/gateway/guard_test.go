package gateway

import (
	"bufio"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/space/engine"
)

func (r *rig) expectRaw(conn net.Conn, text string, status int, part string) {
	r.Helper()
	must(io.WriteString(conn, text+"\r\n\r\n"))
	reply := must(http.ReadResponse(bufio.NewReader(conn), nil))
	defer reply.Body.Close()
	if body := string(must(io.ReadAll(reply.Body))); reply.StatusCode != status || !strings.Contains(body, part) {
		r.Fatalf("%q: got %d %q, want %d with %q", text, reply.StatusCode, body, status, part)
	}
}

func TestARefusalNamesTheRuleAndTheRemedy(t *testing.T) {
	r := newRig(t, "open", "!a.test/it's")
	r.serve(0, hello)
	r.expect(r.client(2), get("https://a.test/other"), http.StatusOK, "hello")
	r.expect(r.client(2), get("https://a.test/it's?token=x"), http.StatusForbidden,
		"space: a.test:443 was refused by the rule deny a.test/it's.\nTo allow it, run this outside the sandbox:\n  space net allow box 'a.test/it'\"'\"'s'\n")
	r.expectOnly(&r.served, "a.test/other")
	log := r.decisions.all()
	if len(log) != 2 || log[0].Action != engine.NetworkAllow || log[1].Action != engine.NetworkDeny || log[1].Path != "/it's" {
		t.Fatal(log)
	}
}

func TestTheHandshakeMustNameTheTarget(t *testing.T) {
	r := newRig(t, "a.test")
	r.serve(0, hello)
	const text = "GET / HTTP/1.1\r\nHost: a.test"
	r.expectRaw(r.connectTLS("a.test:443", ""), text, http.StatusForbidden, "names no server")
	r.expectRaw(r.connectTLS("a.test:443", "b.test"), text, http.StatusForbidden, "names another server, b.test")
	r.expectRaw(r.connectTLS(sharedAddress+":443", "a.test"), text, http.StatusForbidden, "the default")
	r.expectOnly(&r.dialed)
	r.expectRaw(r.connectTLS("a.test:443", "A.test"), text, http.StatusOK, "hello")
}

func TestEveryRequestOnAConnectionIsChecked(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		for _, url := range []string{"https://a.test", "http://a.test"} {
			r := newRig(t, "a.test/org")
			r.serve(0, hello)
			for _, bad := range []*http.Request{get(url+"/org", "Host", "b.test"), get(url+"/org", "Host", "a.test:1"), get(url + "/org/%2e%2e/x")} {
				conn := must(r.client(version).Transport.(*http.Transport).NewClientConn(t.Context(), bad.URL.Scheme,
					"a.test:"+map[string]string{"http": "80", "https": "443"}[bad.URL.Scheme]))
				client := &http.Client{Transport: conn}
				r.expect(client, get(url+"/org"), http.StatusOK, "hello")
				r.expect(client, bad, http.StatusForbidden, "was refused")
			}
			r.expectOnly(&r.served, "a.test/org", "a.test/org", "a.test/org")
		}
	})
}

func TestTunnelsAreRefused(t *testing.T) {
	r := newRig(t, "a.test")
	r.serve(0, hello)
	for text, why := range map[string]string{
		"CONNECT a.test:80 HTTP/1.1\r\nHost: a.test:80": "CONNECT",
		"GET http://b.test/ HTTP/1.1\r\nHost: a.test":   "another server",
		"GET / HTTP/1.0": "another server",
		"GET / HTTP/1.1\r\nHost: a.test\r\nConnection: Upgrade\r\nUpgrade: tcp": "upgrade",
	} {
		r.expectRaw(r.connect("a.test:80"), text, http.StatusForbidden, why)
	}
	other := r.connect("a.test:80")
	must(other.Write([]byte{0, 1, 2}))
	r.expectCut(other)
	r.expectOnly(&r.dialed)
	r.expectRaw(r.connect("a.test:80"), "GET / HTTP/1.1\r\nHost: a.test\r\nConnection: Upgrade\r\nUpgrade: h2c", http.StatusOK, "hello")
}

func TestAnUpgradeThatNobodyAskedForIsRefused(t *testing.T) {
	r := newRig(t, "a.test")
	r.serve(1, func(w http.ResponseWriter, _ *http.Request) { switchProtocols(w, "") })
	r.expect(r.client(1), get("https://a.test"), http.StatusBadGateway, "switch protocol")
}

func TestANameThatTurnsPrivateIsNeverDialed(t *testing.T) {
	for _, word := range []string{"open", "a.test", "passthrough:a.test"} {
		r := newRig(t, word)
		r.serve(0, hello)
		r.expect(r.client(1), get("https://a.test"), http.StatusOK, "hello")
		for address, why := range map[string]string{
			"10.0.0.1": "'private:a.test'", "127.0.0.1": "private", "::ffff:192.168.0.1": "private",
			"169.254.169.254": "metadata", "64:ff9b::a9fe:a9fe": "metadata",
		} {
			r.zone.Store("a.test", address)
			r.expect(r.client(1), get("https://a.test"), http.StatusForbidden, why)
		}
		r.expectOnly(&r.dialed, sharedAddress+":443")
	}
}

func TestNothingOpensTheEnginesPort(t *testing.T) {
	r := newRig(t, "10.0.0.1")
	r.expect(r.client(1), get("http://10.0.0.1:7777"), http.StatusForbidden, "the engine's own port")
	r.expectCut(r.connect("10.0.0.1:7778"))
	r.expectOnly(&r.dialed, "10.0.0.1:7778")
}

func TestPassthroughShowsTheServersOwnCertificate(t *testing.T) {
	for word, own := range map[string]bool{"passthrough:a.test": true, "open": true, "a.test": false} {
		r := newRig(t, word, "secret api.test")
		r.serve(0, hello)
		conn := r.connectTLS("a.test:443", "a.test")
		r.expectRaw(conn, "GET / HTTP/1.1\r\nHost: a.test", http.StatusOK, "hello")
		if slices.Equal(conn.ConnectionState().PeerCertificates[0].Raw, must(r.internet.Issue("a.test")).Certificate[0]) != own {
			t.Errorf("%s: the wrong certificate was shown", word)
		}
	}
}

func TestARelayPassesOnNoHelloForARefusedName(t *testing.T) {
	for _, words := range [][]string{{"passthrough:a.test"}, {"open", "!b.test"}} {
		r := newRig(t, words...)
		received := make(chan []byte)
		r.serveTCP("443", func(conn net.Conn) {
			all, _ := io.ReadAll(conn)
			received <- all
		})
		r.expectCut(r.connectTLS("a.test:443", "b.test"))
		if got := <-received; len(got) > 0 {
			t.Errorf("%v: the server got %q", words, got)
		}
	}
}

func echo(conn net.Conn) { _, _ = io.Copy(conn, conn) }

func (r *rig) expectEcho(conn net.Conn) {
	r.Helper()
	must(io.WriteString(conn, "ping"))
	r.expectText(conn, "ping")
}

func TestRevocationCutsARelayAndSparesTheRest(t *testing.T) {
	for _, change := range [][]string{{"open", "!a.test"}, {"passthrough:b.test"}, {"open", "secret a.test"}} {
		r := newRig(t, "open")
		r.serveTCP("7", echo)
		revoked, spared := r.connect("a.test:7"), r.connect("b.test:7")
		r.expectEcho(revoked)
		r.expectEcho(spared)
		check(r.gate.Update(rules(change...)))
		r.expectCut(revoked)
		r.expectEcho(spared)
	}
}

func TestRevocationCutsAStreamBeforeUpdateReturns(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		for _, denied := range []string{"!a.test", "!a.test/stream", "!" + sharedAddress} {
			r, updated := newRig(t, "a.test"), make(chan struct{})
			r.serve(0, func(w http.ResponseWriter, request *http.Request) {
				say(w, "before")
				<-updated
				say(w, "after")
			})
			reply := must(r.client(version).Get("https://a.test/stream"))
			r.expectText(reply.Body, "before")
			check(r.gate.Update(rules("a.test", denied)))
			close(updated)
			r.expectCut(reply.Body)
			reply.Body.Close()
		}
	})
}

func TestOlderOrInvalidRulesChangeNothing(t *testing.T) {
	r, older := newRig(t), rules("open")
	older.Revision = 0
	check(r.gate.Update(older))
	if r.gate.Update(rules("open", "a..test")) == nil {
		t.Error("an invalid rule was taken")
	}
	r.expect(r.client(1), get("http://a.test"), http.StatusForbidden, "the default")
}

func TestConnectionsBeyondTheBoundWait(t *testing.T) {
	r := newRig(t, sharedAddress)
	r.serveTCP("7", echo)
	first := r.connect(sharedAddress + ":7")
	r.expectEcho(first)
	for range maxConnections - 1 {
		r.connect("192.0.2.1:80")
	}
	extra := r.connect(sharedAddress + ":7")
	r.await("all slots are taken", func() bool { return len(r.gate.slots) == maxConnections })
	time.Sleep(100 * time.Millisecond)
	r.expectOnly(&r.dialed, sharedAddress+":7")
	first.Close()
	r.expectEcho(extra)
}

func TestHandshakesBeyondTheBoundWait(t *testing.T) {
	r := newRig(t, "a.test")
	var stalled net.Conn
	for range maxHandshakes {
		stalled = r.connect("a.test:443")
		must(stalled.Write([]byte{0x16}))
	}
	r.await("all are under way", func() bool { return len(r.gate.handshakes) == maxHandshakes })
	done := make(chan error, 1)
	go func(conn *tls.Conn) { done <- conn.Handshake() }(r.connectTLS("a.test:443", "a.test"))
	select {
	case err := <-done:
		t.Fatalf("it did not wait: %v", err)
	case <-time.After(100 * time.Millisecond):
	}
	stalled.Close()
	check(<-done)
}

func TestCloseLeavesNothingRunning(t *testing.T) {
	before := runtime.NumGoroutine()
	t.Run("busy", func(t *testing.T) {
		r := newRig(t, "a.test", "a.test:22", "passthrough:a.test:7")
		r.serveTCP("7", echo)
		r.serveTCP("22", echo)
		r.serve(0, func(_ http.ResponseWriter, request *http.Request) { <-request.Context().Done() })
		relayed := r.connect("a.test:7")
		r.expectEcho(relayed)
		r.connect("a.test:22")
		r.connect("b.test:443")
		for _, version := range []int{1, 2} {
			go r.client(version).Get("https://a.test") //nolint:errcheck // it gets no reply
		}
		r.await("both requests have arrived", func() bool { return len(r.served.all()) == 2 })
		r.gate.Close()
		if log := slices.DeleteFunc(r.decisions.all(), func(d engine.NetworkDecision) bool { return d.Method == "" }); len(log) != 2 {
			t.Errorf("Close returned with only %v recorded", log)
		}
		r.expectCut(relayed)
	})
	(&rig{TB: t}).await("the goroutines have ended", func() bool { return runtime.NumGoroutine() <= before })
}
