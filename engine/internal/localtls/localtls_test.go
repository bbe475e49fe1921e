package localtls

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func rootsOf(a *Authority) *x509.CertPool {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(a.PEM())
	return roots
}

func TestCopiesOfOneEngineAgreeOnTheCA(t *testing.T) {
	first, second, other := must(New([]byte("one"))), must(New([]byte("one"))), must(New([]byte("two")))
	if !bytes.Equal(first.PEM(), second.PEM()) || first.root.Subject.String() == other.root.Subject.String() {
		t.Errorf("the CAs are\n%s%s%s", first.PEM(), second.PEM(), other.PEM())
	}
}

func TestTheCAVouchesForLocalhostAlone(t *testing.T) {
	a := must(New([]byte("secret")))
	for name, valid := range map[string]bool{"localhost": true, "8000-abc.localhost": true, "example.test": false, "notlocalhost": false} {
		_, err := must(a.mint(name)).Leaf.Verify(x509.VerifyOptions{DNSName: name, Roots: rootsOf(a)})
		if (err == nil) != valid {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestNamesDoNotPileUp(t *testing.T) {
	a := must(New([]byte("secret")))
	for i := range maxLeaves + 1 {
		must(a.leaf(&tls.ClientHelloInfo{ServerName: fmt.Sprintf("%d.localhost", i)}))
	}
	if len(a.leaves) > maxLeaves {
		t.Errorf("%d certificates are kept", len(a.leaves))
	}
}

func TestOnePortServesBothBesideASilentClient(t *testing.T) {
	a := must(New([]byte("secret")))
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
