package gateway

import (
	"bufio"
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"testing"
)

func say(w http.ResponseWriter, text string) {
	_, _ = io.WriteString(w, text)
	w.(http.Flusher).Flush()
}

func switchProtocols(w http.ResponseWriter, behind string) {
	conn, _, err := w.(http.Hijacker).Hijack()
	check(err)
	defer conn.Close()
	_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"+behind)
	echo(conn)
}

func TestAnHTTP2OnlyServerStreamsBothWaysWithASecret(t *testing.T) {
	r := newRig(t, "open", "secret a.test")
	r.serve(2, func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Content-Type", "application/grpc")
		say(w, "")
		for lines := bufio.NewScanner(request.Body); lines.Scan(); {
			say(w, lines.Text())
		}
		w.Header().Set(http.TrailerPrefix+"Grpc-Message", request.Header.Get("Te")+" "+secretValue)
	})
	body, send := io.Pipe()
	reply := must(r.client(2).Do(request(http.MethodPost, "https://a.test/Chat", body, "Te", "trailers")))
	defer reply.Body.Close()
	for _, message := range []string{"one", "two", "three"} {
		must(fmt.Fprintln(send, message))
		r.expectText(reply.Body, message)
	}
	send.Close()
	must(io.ReadAll(reply.Body))
	if got := reply.Trailer.Get("Grpc-Message"); got != "trailers "+masked {
		t.Errorf("the trailer is %q", got)
	}
	r.expectOnly(&r.served, "a.test/Chat Bearer "+secretValue)
	r.expect(r.client(1), get("https://a.test"), http.StatusOK, "")
}

// gRPC reports an early error in a reply whose headers must also end the stream.
func TestAReplyOfHeadersAloneStaysSo(t *testing.T) {
	r := newRig(t, "secret a.test")
	r.serve(2, func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Grpc-Status"], w.Header()["Content-Length"] = []string{"5"}, nil
	})
	client := r.client(2)
	for range 20 {
		reply := must(client.Do(request(http.MethodPost, "https://a.test", strings.NewReader("x"))))
		if reply.Body.Close(); reply.ContentLength != 0 || reply.Header.Get("Grpc-Status") != "5" {
			t.Fatalf("%+v", reply)
		}
	}
}

func TestEachEventArrivesBeforeTheNextIsSent(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		r, events := newRig(t, "secret a.test"), make(chan string)
		defer close(events)
		r.serve(version, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			say(w, "")
			for event := range events {
				say(w, event)
			}
		})
		reply := must(r.client(version).Get("https://a.test"))
		defer reply.Body.Close()
		for _, event := range []string{"data: 1\n\n", "data: task\n\n", "data: 3", "\n\n"} {
			events <- event
			r.expectText(reply.Body, event)
		}
	})
}

func TestAReplyThatBreaksOffDoesNotLookComplete(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		for _, word := range []string{"a.test", "secret a.test"} {
			r, arrived := newRig(t, word), make(chan struct{})
			r.serve(version, func(w http.ResponseWriter, _ *http.Request) {
				say(w, "a part.")
				<-arrived
				panic(http.ErrAbortHandler)
			})
			reply := must(r.client(version).Get("https://a.test"))
			r.expectText(reply.Body, "a part.")
			close(arrived)
			r.expectCut(reply.Body)
			reply.Body.Close()
		}
	})
}

func TestAFrameRightBehindThe101Arrives(t *testing.T) {
	const frame = "\x81\x02hi"
	for _, word := range []string{"a.test", "secret a.test"} {
		r := newRig(t, word)
		r.serve(0, func(w http.ResponseWriter, _ *http.Request) { switchProtocols(w, frame) })
		for _, conn := range []net.Conn{r.connectTLS("a.test:443", "a.test"), r.connect("a.test:80")} {
			must(io.WriteString(conn, "GET / HTTP/1.1\r\nHost: a.test\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"))
			from := bufio.NewReader(conn)
			must(http.ReadResponse(from, nil)).Body.Close()
			r.expectText(from, frame)
			must(io.WriteString(conn, frame))
			r.expectText(from, frame)
		}
	}
}

func TestLargePostsArriveWhole(t *testing.T) {
	digest := func(from io.Reader) string {
		hash := sha256.New()
		must(io.Copy(hash, from))
		return fmt.Sprintf("%x", hash.Sum(nil))
	}
	eachVersion(t, func(t *testing.T, version int) {
		r := newRig(t, "secret a.test")
		r.serve(version, func(w http.ResponseWriter, request *http.Request) { say(w, digest(request.Body)) })
		client := r.client(version)
		for _, size := range []int64{140_000, 50_000_000} {
			body := func() io.Reader { return io.LimitReader(rand.NewChaCha8([32]byte{}), size) }
			r.expect(client, request(http.MethodPost, "https://a.test", body(), "Expect", "100-continue"), http.StatusOK, digest(body()))
		}
	})
}

func TestAReplyAheadOfTheBodyDoesNotLoseTheNextRequest(t *testing.T) {
	const post = "POST / HTTP/1.1\r\nHost: a.test\r\nContent-Length: 4\r\n\r\n"
	r := newRig(t, "a.test")
	r.serve(0, func(w http.ResponseWriter, request *http.Request) {
		if request.ProtoMajor == 1 {
			must(io.ReadAll(request.Body))
		}
		hello(w, request)
	})
	announcesClose := func(conn net.Conn, text string) bool {
		must(io.WriteString(conn, text))
		reply := must(http.ReadResponse(bufio.NewReader(conn), nil))
		defer reply.Body.Close()
		r.expectText(reply.Body, "hello")
		return reply.Close
	}
	if !announcesClose(r.connectTLS("a.test:443", "a.test"), post+"xx") {
		t.Error("an early reply invited another request")
	}
	conn := r.connect("a.test:80")
	for range 50 {
		if announcesClose(conn, post+"xxxx") {
			t.Fatal("a whole request ended its connection")
		}
	}
}

func TestRequestsAndRepliesPassUnchanged(t *testing.T) {
	r := newRig(t, "a.test")
	r.serve(0, func(w http.ResponseWriter, request *http.Request) {
		w.Header()["Content-Type"] = nil
		w.WriteHeader(http.StatusEarlyHints)
		fmt.Fprint(w, request.RequestURI, request.Header)
	})
	seen := r.expect(r.client(1), get("https://a.test/@a%2fb//c?x;y=%zz", "User-Agent", "", "X-Forwarded-Proto", "p"), http.StatusOK,
		"/@a%2fb//c?x;y=%zzmap[X-Forwarded-Proto:[p]]")
	if strings.Contains(seen, "Content-Type") {
		t.Error(seen)
	}
}

func TestAServerThatSpeaksFirstIsHeard(t *testing.T) {
	const banner = "SSH-2.0-mock\r\n"
	for _, word := range []string{"open", "a.test:22", "passthrough:a.test", "secret a.test:22"} {
		for _, early := range []string{"", "SSH-2.0-client\r\n"} {
			r := newRig(t, word)
			r.serveTCP("22", func(conn net.Conn) {
				_, _ = io.WriteString(conn, banner)
				echo(conn)
			})
			conn := r.connect("a.test:22")
			must(io.WriteString(conn, early))
			r.expectText(conn, banner+early)
			r.expectEcho(conn)
			check(conn.(*net.TCPConn).CloseWrite())
			if rest, err := io.ReadAll(conn); err != nil || len(rest) > 0 {
				t.Errorf("%s: the half-close led to %q and %v", word, rest, err)
			}
		}
	}
}

// serveProxy tunnels to the mock whatever the name, and answers plain requests itself.
func (r *rig) serveProxy(listener net.Listener, asked *journal[string]) {
	_ = http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		asked.add(request.Method + " " + request.RequestURI + " " + request.Header.Get("Proxy-Authorization"))
		if request.Method != http.MethodConnect {
			hello(w, request)
			return
		}
		mock, _ := r.routes.Load(sharedAddress + ":443")
		upstream := must(net.Dial("tcp", mock.(string)))
		defer upstream.Close()
		conn, _, err := w.(http.Hijacker).Hijack()
		check(err)
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
		go io.Copy(conn, upstream) //nolint:errcheck // it ends with either side
		_, _ = io.Copy(upstream, conn)
	}))
}

func TestTheHostsProxyAndItsAuthorityAreUsed(t *testing.T) {
	for _, scheme := range []string{"http", "https"} {
		for _, word := range []string{"open", "*.test"} {
			r, asked := newRig(t, word), new(journal[string])
			r.serve(0, hello)
			listener := r.listen("proxy.test:3128")
			if scheme == "https" {
				listener = tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{*must(r.internet.Issue("proxy.test"))}})
			}
			go r.serveProxy(listener, asked)
			r.egress.HTTPProxy, r.egress.HTTPSProxy, r.egress.NoProxy = scheme+"://u:p@proxy.test:3128", scheme+"://u:p@proxy.test:3128", "near.test"
			check(r.gateway.Configure(r.egress))
			r.zone.Store("a.test", "") // only the proxy knows it
			r.zone.Store("inner.test", "10.0.0.1")
			r.expect(r.client(2), get("https://a.test"), http.StatusOK, "hello")
			r.expect(r.client(1), get("http://a.test/x"), http.StatusOK, "hello")
			r.expect(r.client(1), get("https://near.test"), http.StatusOK, "hello")
			r.expect(r.client(1), get("https://inner.test"), http.StatusForbidden, "private")
			r.expectOnly(asked, "CONNECT a.test:443 Basic dTpw", "GET http://a.test/x Basic dTpw")
		}
	}
}
