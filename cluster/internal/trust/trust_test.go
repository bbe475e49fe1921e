package trust

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"example.com/space/cluster/internal/home"
)

func TestOnlyACAForLocalhostIsTaken(t *testing.T) {
	public, private, _ := ed25519.GenerateKey(nil)
	for _, c := range []struct {
		domains []string
		network string
		taken   bool
	}{
		{[]string{"localhost"}, "127.0.0.0/8", true},
		{nil, "127.0.0.0/8", false},
		{[]string{"localhost", "test"}, "127.0.0.0/8", false},
		{[]string{"localhost"}, "0.0.0.0/0", false},
		{[]string{"localhost"}, "", false},
	} {
		ca := &x509.Certificate{IsCA: true, BasicConstraintsValid: true, PermittedDNSDomainsCritical: true, PermittedDNSDomains: c.domains}
		if _, network, err := net.ParseCIDR(c.network); err == nil {
			ca.PermittedIPRanges = []*net.IPNet{network}
		}
		der, err := x509.CreateCertificate(rand.Reader, ca, ca, public, private)
		if err != nil {
			t.Fatal(err)
		}
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_ = pem.Encode(w, &pem.Block{Type: "CERTIFICATE", Bytes: der})
		}))
		if _, err := Fetch(t.Context(), server.URL); (err == nil) != c.taken {
			t.Errorf("%+v: %v", c, err)
		}
		server.Close()
	}
}

func TestEachVariableKeepsItsRootsAndASecondRunAddsNothing(t *testing.T) {
	dir, user := t.TempDir(), home.User{UID: os.Geteuid(), GID: os.Getegid()}
	general, own := filepath.Join(dir, "general"), filepath.Join(dir, "own")
	if err := errors.Join(os.WriteFile(general, []byte("\ufeffgeneral"), 0o600), os.WriteFile(own, []byte("own"), 0o600)); err != nil {
		t.Fatal(err)
	}
	t.Setenv("SSL_CERT_FILE", general)
	t.Setenv("REQUESTS_CA_BUNDLE", own)
	t.Setenv("CURL_CA_BUNDLE", filepath.Join(dir, "gone"))
	t.Setenv("NODE_EXTRA_CA_CERTS", "")
	first, err := Variables(user, filepath.Join(dir, "new", "trust"), []byte("CA"))
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"SSL_CERT_FILE": "general\nCA", "REQUESTS_CA_BUNDLE": "own\nCA",
		"CURL_CA_BUNDLE": "general\nCA", "NODE_EXTRA_CA_CERTS": "\nCA"} {
		if got, err := os.ReadFile(first[name]); string(got) != want {
			t.Errorf("%s holds %q, %v", name, got, err)
		}
		t.Setenv(name, first[name])
	}
	if second, err := Variables(user, filepath.Join(dir, "new", "trust"), []byte("CA")); !maps.Equal(first, second) {
		t.Errorf("first %v, then %v, %v", first, second, err)
	}
}
