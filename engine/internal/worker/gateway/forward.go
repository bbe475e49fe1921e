package gateway

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"al.essio.dev/pkg/shellescape"

	"example.com/space/engine"
	"example.com/space/engine/internal/policy"
)

// forwarder serves the requests of one inspected connection. Its upstream connections are its own, lead only to
// its target, and end with it.
type forwarder struct {
	*connection
	secure bool

	once      sync.Once
	transport *http.Transport
}

func (f *forwarder) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !f.gate.enter() {
		panic(http.ErrAbortHandler)
	}
	defer f.gate.serving.Done()
	if f.refusal != nil {
		f.deny(w, *f.refusal)
		return
	}
	if strings.EqualFold(r.Header.Get("Upgrade"), "h2c") { // an offer that clients make unasked, and a server may ignore
		r.Header.Del("Upgrade")
	}
	request := describe(r)
	verdict := locked(f.gate, func(p *policy.Policy) policy.Verdict {
		if reason := f.invalidReason(r); reason != "" {
			return policy.Verdict{Reason: reason}
		}
		verdict := p.Request(f.target, *request)
		if verdict.Allowed {
			f.requests[request] = true
		}
		return verdict
	})
	if !verdict.Allowed {
		f.gate.record(f.target, verdict, *request)
		f.deny(w, verdict)
		return
	}
	defer func() {
		f.gate.mu.Lock()
		defer f.gate.mu.Unlock()
		delete(f.requests, request)
	}()
	f.forward(w, r, verdict, *request)
}

func describe(r *http.Request) *policy.Request {
	overrides := slices.Concat(r.Header.Values("X-HTTP-Method-Override"), r.Header.Values("X-HTTP-Method"),
		r.Header.Values("X-Method-Override"))
	return &policy.Request{
		Method: r.Method, Path: r.URL.Path, HasBody: r.ContentLength != 0,
		Upgrade: r.Header.Get("Upgrade") != "", Overrides: overrides,
	}
}

// invalidReason returns the reason why no policy could allow the request, or "".
func (f *forwarder) invalidReason(r *http.Request) string {
	name, port := splitAuthority(r.Host)
	host, err := policy.ParseHost(name)
	switch upgrades := r.Header.Values("Upgrade"); {
	case r.Method == http.MethodConnect:
		return "the gateway: a CONNECT request could lead anywhere"
	case err != nil || host != f.target.Host || port != "" && port != strconv.Itoa(int(f.target.Port)):
		return "the gateway: the Host header names another server, " + strconv.QuoteToASCII(clip(r.Host, 100))
	case r.URL.Opaque != "":
		return "the gateway: the request target is not a path"
	case len(upgrades) > 1 || len(upgrades) == 1 && !strings.EqualFold(upgrades[0], "websocket"):
		return "the gateway: only an upgrade to a WebSocket is allowed"
	default:
		return ""
	}
}

func (f *forwarder) deny(w http.ResponseWriter, verdict policy.Verdict) {
	message := fmt.Sprintf("space: %s was refused by %s.", f.target, verdict.Reason)
	if verdict.Remedy != "" && f.gate.config.Build != "" {
		message += "\nTo allow it, build again with --allow " + quotedRemedy(verdict)
	} else if verdict.Remedy != "" {
		message += fmt.Sprintf("\nTo allow it, run this outside the sandbox:\n  space net allow %s %s",
			f.gate.config.Sandbox, quotedRemedy(verdict))
	}
	// The next request gets a new connection, which is checked against the policy at that time.
	w.Header().Set("Connection", "close")
	http.Error(w, message, http.StatusForbidden)
}

// quotedRemedy always quotes, so that the destination stands out from the sentence around it.
func quotedRemedy(verdict policy.Verdict) string {
	quoted := shellescape.Quote(verdict.Remedy)
	if quoted == verdict.Remedy {
		return "'" + quoted + "'"
	}
	return quoted
}

func (f *forwarder) forward(w http.ResponseWriter, r *http.Request, verdict policy.Verdict, request policy.Request) {
	// An allowed request is recorded once its server answers, since its address may yet be refused.
	record := sync.OnceFunc(func() { f.gate.record(f.target, verdict, request) })
	defer record()
	fail := func(w http.ResponseWriter, _ *http.Request, err error) {
		if refused, ok := errors.AsType[*refusedError](err); ok {
			verdict = refused.verdict
			f.deny(w, verdict)
			return
		}
		status := http.StatusBadGateway
		if known, ok := errors.AsType[*engine.Error](err); ok {
			status, verdict.Allowed = known.Code.HTTPStatus(), false
		}
		if status == http.StatusTooManyRequests {
			w.Header().Set("Retry-After", "1")
		}
		verdict.Reason += "; but " + clip(err.Error(), 300)
		http.Error(w, fmt.Sprintf("space: the request to %s failed: %v", f.target, err), status)
	}
	hidden, err := f.addSecrets(r, request)
	if err != nil {
		fail(w, r, err)
		return
	}
	f.once.Do(func() { f.transport = f.newTransport(r.ProtoMajor) })
	_ = http.NewResponseController(w).EnableFullDuplex() // HTTP/2 always is
	var transport http.RoundTripper = f.transport
	if hidden != nil {
		masking := &masking{forwarder: f, hidden: hidden, request: request, recordRequest: record}
		transport, w = masking, informationalWriter{ResponseWriter: w, masking: masking}
	}
	var body upload
	proxy := httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			f.rewrite(r)
			body.watch(r.Out)
		},
		Transport: transport, BufferPool: &buffers, FlushInterval: 50 * time.Millisecond,
		ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelDebug),
		ModifyResponse: func(reply *http.Response) error {
			record()
			if reply.StatusCode != http.StatusSwitchingProtocols && body.closeIfUnfinished(w) {
				reply.Body = earlyReply{ReadCloser: reply.Body, guest: f.guest}
			}
			w.Header()["Content-Type"] = nil // or else the server would guess one
			reply.Header.Del("Alt-Svc")      // it would send the client to try UDP
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			body.closeIfUnfinished(w)
			fail(w, r, err)
		},
	}
	proxy.ServeHTTP(w, r)
}

// rewrite undoes the changes that ReverseProxy makes, which suit only a proxy in front of its own server.
func (f *forwarder) rewrite(r *httputil.ProxyRequest) {
	r.Out.URL.Scheme, r.Out.URL.Host, r.Out.URL.User, r.Out.URL.RawQuery = "http", f.target.String(), nil, r.In.URL.RawQuery
	if f.secure {
		r.Out.URL.Scheme = "https"
	}
	for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
		if values := r.In.Header[name]; values != nil {
			r.Out.Header[name] = values
		}
	}
}

func (f *forwarder) newTransport(clientVersion int) *http.Transport {
	var protocols http.Protocols
	priorKnowledge := clientVersion == 2 && !f.secure
	protocols.SetHTTP1(!priorKnowledge)
	protocols.SetHTTP2(f.secure)
	protocols.SetUnencryptedHTTP2(priorKnowledge)
	transport := &http.Transport{
		Protocols: &protocols, DisableCompression: true, MaxConnsPerHost: 16, MaxIdleConnsPerHost: 16, IdleConnTimeout: 90 * time.Second,
		TLSClientConfig:     &tls.Config{RootCAs: f.gate.gateway.settings.Load().roots},
		TLSHandshakeTimeout: dialTimeout, ExpectContinueTimeout: time.Second, MaxResponseHeaderBytes: 1 << 20,
	}
	dial := f.route().dialerFor(transport, !f.secure && !priorKnowledge)
	transport.DialContext = func(context.Context, string, string) (net.Conn, error) {
		conn, err := dial(f.ctx)
		if err != nil {
			return nil, err
		}
		return f.adopt(conn)
	}
	return transport
}

type bufferPool struct{ pool sync.Pool }

const bufferSize = 32 << 10

var buffers = bufferPool{pool: sync.Pool{New: func() any { return new([bufferSize]byte) }}}

func (p *bufferPool) Get() []byte       { return p.pool.Get().(*[bufferSize]byte)[:] }
func (p *bufferPool) Put(buffer []byte) { p.pool.Put((*[bufferSize]byte)(buffer)) }
