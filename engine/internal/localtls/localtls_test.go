package localtls

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"

	"example.com/space/engine/lib/pki"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func rootsOf(a *pki.ListenerCA) *x509.CertPool {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(a.PEM())
	return roots
}

func TestOnePortServesBothBesideASilentClient(t *testing.T) {
	a := must(pki.NewListenerCA([]byte("secret"), netip.Addr{}))
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = fmt.Fprint(w, r.TLS != nil) }))
	server.Listener = Optional(server.Listener, a.Config())
	server.Start()
	defer server.Close()
	address := server.Listener.Addr().String()
	silent := must(net.Dial("tcp", address))
	defer silent.Close()
	for _, c := range []struct{ scheme, name, want string }{{"http", "", "false"}, {"https", "", "true"}, {"https", "80-ABC.localhost", "true"}} {
		client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: rootsOf(a), ServerName: c.name}}}
		reply, err := client.Get(c.scheme + "://" + address)
		if err != nil {
			t.Fatal(err)
		}
		if got := string(must(io.ReadAll(reply.Body))); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
		reply.Body.Close()
	}
	server.Close()
	if _, err := silent.Read(make([]byte, 1)); err == nil {
		t.Error("the silent client outlived the listener")
	}
}
